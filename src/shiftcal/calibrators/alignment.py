"""The model's own logits, each moved and stretched so that it is spread on the target as it was on the source."""

import torch
from torch import Tensor

from shiftcal.calibrators.discriminant import frequencies_of
from shiftcal.calibrators.shift import Shift
from shiftcal.calibrators.views import masked, ruled_out
from shiftcal.outputs import Outputs

SLIGHT = 0.3  # From a shift of this size, the frequencies that best explain the features say nothing.
LARGE = 0.6  # A shift of this size can hide a whole class.
RARE = 0.6  # Of an even share. A class with less may be absent.

Alignment = dict[str, Tensor]


def fit_alignment(source: Outputs, target: Outputs, temperature: float, shift: Shift) -> tuple[Alignment, Tensor]:
    """Also the weights that give the source the target's class frequencies, as far as they can be estimated.

    Frequencies move a logit's mean too, and that must not be undone. So a first match counts each predicted class
    equally, its predictions estimate the frequencies, and the second match is with the source weighted to those.
    """

    def matched(source_weights: Tensor, target_weights: Tensor) -> Alignment:
        (wanted, width), (mean, spread) = _moments(source, source_weights), _moments(target, target_weights)
        return {"scale": width / spread / temperature, "bias": (wanted - mean * width / spread) / temperature}

    predicted, few = aligned(matched(*evenly(source, target, shift)), target).mean(dim=0), 0.02 / source.num_classes
    frequencies = shift.frequencies.lerp(predicted, min(shift.size / SLIGHT, 1))
    weights = ((frequencies + few) / (frequencies_of(source.labels, source.num_classes) + few))[source.labels]
    return matched(weights, torch.ones(len(target))), weights / weights.sum()


def evenly(source: Outputs, target: Outputs, shift: Shift) -> list[Tensor]:
    """Weights for each domain, summing to 1, by which each predicted class counts about equally.

    A class that the target lacks counts in neither, unless the shift is large enough to have hidden it.
    """
    classes = source.num_classes
    seen = torch.minimum(shift.frequencies, target.logits.argmax(dim=1).bincount(minlength=classes) / len(target))
    present = (seen * classes / RARE).square().clamp(min(shift.size / LARGE, 1) ** 3 + 1e-6, 1)

    def weighed(predicted: Tensor) -> Tensor:
        weights = present[predicted] / (predicted.bincount() + 1 + 0.1 * len(predicted) / classes)[predicted]
        return weights / weights.sum()

    return [weighed(domain.logits.argmax(dim=1)) for domain in (source, target)]


def aligned(alignment: Alignment, batch: Outputs) -> Tensor:
    """Probabilities."""
    return masked(_centred(batch)[0] * alignment["scale"] + alignment["bias"], batch.logits).softmax(dim=1)


def _centred(batch: Outputs) -> tuple[Tensor, Tensor]:
    """The logits less their row's mean, and which of them count: a mask is no measurement."""
    counted = (~ruled_out(batch.logits)).float()
    return batch.logits - (batch.logits * counted).sum(dim=1, keepdim=True) / counted.sum(dim=1, keepdim=True), counted


def _moments(domain: Outputs, weights: Tensor) -> tuple[Tensor, Tensor]:
    logits, counted = _centred(domain)
    weights = weights[:, None] * counted
    weights = weights / weights.sum(dim=0).clamp(min=1e-12)
    mean = (weights * logits).sum(dim=0)
    variance = (weights * (logits - mean).square()).sum(dim=0)
    return mean, (variance + 1e-3 * variance.mean() + 1e-12).sqrt()
