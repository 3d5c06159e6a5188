"""Focal loss (Mukhoti et al. 2020)."""

import torch
from torch import Tensor


def focal_loss(logits: Tensor, labels: Tensor, gamma: float | None = None) -> Tensor:
    """The mean of −(1 − p)^γ log p, where p is the true class's probability.

    By default γ is FLSD-53's: 5 where p < 0.2, else 3. Logits of shape (..., N, K) give a loss of shape (...).
    """
    log_p = logits.float().log_softmax(dim=-1).gather(-1, labels.expand(logits.shape[:-1])[..., None])[..., 0]
    p = log_p.exp()
    exponent = torch.where(p < 0.2, 5.0, 3.0) if gamma is None else gamma
    return -((1 - p).clamp(min=1e-12) ** exponent * log_p).mean(dim=-1)  # γ < 1 has no slope at p = 1.
