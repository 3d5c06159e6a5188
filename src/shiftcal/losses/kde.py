"""Canonical calibration error by a Dirichlet kernel (Popordanoska et al. 2022)."""

import torch
from torch import Tensor

from shiftcal.errors import InputError
from shiftcal.hardware import full_precision

ROWS = 1024  # Of the N × N kernel at once.
LEAST_LOG = -100.0  # A probability of exactly 0 has no logarithm.


def kde_ece(logits: Tensor, labels: Tensor, bandwidth: float = 0.02, power: int = 1) -> Tensor:
    """mean_j ‖ŷ_j − p_j‖_q^q, where ŷ_j is the kernel-weighted mean of every other sample's one-hot label."""
    if len(labels) < 2 or bandwidth <= 0:
        raise InputError("KDE-ECE needs at least 2 samples and a positive bandwidth.")
    with full_precision(logits):
        log_p = logits.to(torch.promote_types(logits.dtype, torch.float32)).log_softmax(dim=1).clamp(min=LEAST_LOG)
        probs = log_p.exp()
        shape = probs / bandwidth  # The Dirichlet's parameters, less 1.
        normaliser = (shape + 1).sum(dim=1).lgamma() - (shape + 1).lgamma().sum(dim=1)
        total = log_p.new_zeros(())
        for start in range(0, len(labels), ROWS):
            rows = slice(start, start + ROWS)
            log_kernel = normaliser.addmm(log_p[rows], shape.T)
            log_kernel.diagonal(start).fill_(-torch.inf)
            estimate = torch.zeros_like(probs[rows]).index_add(1, labels, log_kernel.softmax(dim=1))
            total = total + (estimate - probs[rows]).abs().pow(power).sum()
        return total / len(labels)
