"""Soft-binned ECE (Karandikar et al. 2021)."""

import torch
from torch import Tensor

from shiftcal.hardware import full_precision


def soft_ece(logits: Tensor, labels: Tensor, bins: int = 15, tau: float = 0.01) -> Tensor:
    """sqrt(Σ_j n_j/N · (accuracy_j − confidence_j)²) over soft bins. Correctness carries no gradient."""
    confidence, predicted = logits.float().softmax(dim=1).max(dim=1)
    return soft_calibration_error(confidence, predicted == labels, bins, tau)


def soft_calibration_error(probability: Tensor, happened: Tensor, bins: int = 15, tau: float = 0.01) -> Tensor:
    """The same for the probability of any event, and whether it happened."""
    with full_precision(probability):
        centres = (torch.arange(bins, device=probability.device) + 0.5) / bins
        membership = (-((probability - centres[:, None]) ** 2) / tau).softmax(dim=0)
        counts = membership.sum(dim=1)
        gaps = membership @ (happened.float() - probability) / counts.clamp(min=1e-5)
        return (counts @ gaps**2 / len(probability) + 1e-12).sqrt()  # The root's slope is infinite at 0.
