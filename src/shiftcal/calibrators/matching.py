"""Temperatures that answer to something other than NLL."""

import torch
from torch import Tensor

from shiftcal.calibrators.solver import BLOCK, Bounds, search_temperature


def confidence_at(logits: Tensor, temperature: float) -> Tensor:
    blocks = logits.split(max(1, BLOCK // logits.shape[1]))
    return torch.cat([(block / temperature).softmax(dim=1).amax(dim=1) for block in blocks])


def mean_confidence(logits: Tensor, temperature: float) -> float:
    return float(confidence_at(logits, temperature).double().mean())


def matching_temperature(logits: Tensor, accuracy: float, bounds: Bounds) -> float:
    """The T at which mean confidence is `accuracy`, or the bound that comes nearest."""
    accuracy = min(max(accuracy, 0), 1)
    return search_temperature(lambda t: abs(mean_confidence(logits, t) - accuracy), bounds)


def brier_temperature(logits: Tensor, labels: Tensor, weights: Tensor, bounds: Bounds) -> float:
    def brier(temperature: float) -> Tensor:
        probs = (logits / temperature).softmax(dim=1)
        return weights.double() @ (probs.square().sum(dim=1) - 2 * probs.gather(1, labels[:, None])[:, 0]).double()

    return search_temperature(brier, bounds)
