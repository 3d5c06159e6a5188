"""Differentiable ECE (Bohdal et al. 2023)."""

import torch
from torch import Tensor

from shiftcal.hardware import full_precision


def dece(logits: Tensor, labels: Tensor, bins: int = 15, rank_scale: float = 100, tau: float = 0.01) -> Tensor:
    """Σ_j n_j/N · |accuracy_j − confidence_j| over soft bins, with accuracy made soft by the label's soft rank."""
    with full_precision(logits):
        probs = logits.float().softmax(dim=1)
        rank = 0.5 + torch.sigmoid(rank_scale * (probs - probs.gather(1, labels[:, None]))).sum(dim=1)
        confidence, correct = probs.amax(dim=1), (2 - rank).relu()
        j = torch.arange(1, bins + 1, device=logits.device)[:, None]
        membership = ((j * confidence - j * (j - 1) / (2 * bins)) / tau).softmax(dim=0)
        return (membership @ (correct - confidence)).abs().sum() / len(labels)
