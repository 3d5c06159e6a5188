"""Temperatures set from an estimate of the target's accuracy, made from logits alone."""

from dataclasses import dataclass

import torch
from pydantic import PositiveInt
from torch import Tensor

from shiftcal.calibrators.base import FitData, register
from shiftcal.calibrators.matching import confidence_at, matching_temperature
from shiftcal.calibrators.sampling import subsample
from shiftcal.calibrators.solver import fit_temperature, search_temperature
from shiftcal.calibrators.temperature import Temperature
from shiftcal.outputs import Outputs
from shiftcal.roles import Role


def top_log_odds(logits: Tensor) -> Tensor:
    """Ranks samples as their confidence does, but does not saturate at 1."""
    top, index = logits.max(dim=1, keepdim=True)
    return top[:, 0] - logits.scatter(1, index, -torch.inf).logsumexp(dim=1)


def thresholded_accuracy(source: Outputs, target: Outputs) -> float:
    """ATC: the share of the target above the confidence that leaves as much of the source below as is wrong."""
    wrong = int((source.logits.argmax(dim=1) != source.labels).sum())
    # With no mistake to place the threshold, it goes just under the least confident source sample.
    scores = top_log_odds(source.logits).sort().values
    above = top_log_odds(target.logits) > scores[wrong - 1] if wrong else top_log_odds(target.logits) >= scores[0]
    return float(above.double().mean())


def transported_accuracy(probs: Tensor, frequencies: Tensor) -> float:
    """COT: the mean probability under the best assignment of labels that has the given class frequencies."""
    from scipy.optimize import linear_sum_assignment

    quantiles = (torch.arange(len(probs), dtype=torch.float64) + 0.5) / len(probs)
    seats = torch.searchsorted(frequencies.double().cumsum(dim=0) / frequencies.sum(), quantiles)
    gains = probs.double().T[seats].numpy()
    return float(gains[linear_sum_assignment(gains, maximize=True)].mean())


@dataclass(kw_only=True)
class AccuracyMatching(Temperature):
    """The temperature at which mean target confidence equals the estimate."""

    code = "calibrators.matching calibrators.sampling"
    needs = frozenset({Role.SOURCE, Role.TARGET})

    def estimate(self, source: Outputs, target: Outputs) -> float:
        return thresholded_accuracy(source, target)

    def find_temperature(self, data: FitData) -> float:
        source, target = data[Role.SOURCE], data[Role.TARGET]
        accuracy = self.diagnostics_["estimated_accuracy"] = self.estimate(source, target)
        return self.match(source, target, accuracy)

    def match(self, source: Outputs, target: Outputs, accuracy: float) -> float:
        return matching_temperature(target.logits, accuracy, self.bounds)


@register("atc")
@dataclass(kw_only=True)
class ATC(AccuracyMatching):
    """Mean target confidence is set to ATC's estimate of target accuracy."""

    citation = "Garg et al. 2022"


@register("utdc")
@dataclass(kw_only=True)
class UTDC(AccuracyMatching):
    """Each equal-mass bin of the target is set to the source's accuracy in that bin, rescaled by ATC's estimate."""

    citation = "Penso and Goldberger 2024"

    bins: PositiveInt = 15

    def match(self, source: Outputs, target: Outputs, accuracy: float) -> float:
        bins = min(self.bins, len(source), len(target))

        def bin_means(values: Tensor) -> Tensor:
            return torch.stack([part.mean() for part in values.double().tensor_split(bins)])

        correct = (source.logits.argmax(dim=1) == source.labels)[top_log_odds(source.logits).argsort(stable=True)]
        wanted = (bin_means(correct) * accuracy / correct.double().mean().clamp(min=1e-12)).clamp(max=1)
        ranked = target.logits[top_log_odds(target.logits).argsort(stable=True)]
        return search_temperature(lambda t: (bin_means(confidence_at(ranked, t)) - wanted).abs().mean(), self.bounds)


@register("cot")
@dataclass(kw_only=True)
class COT(AccuracyMatching):
    """Mean target confidence is set to an optimal-transport estimate. Class frequencies must not have moved."""

    citation = "Lu et al. 2023"

    most_samples: PositiveInt = 2000  # The assignment takes memory in their square, and time nearly in their cube.

    def estimate(self, source: Outputs, target: Outputs) -> float:
        sample = subsample(target, self.most_samples, torch.Generator().manual_seed(self.seed))
        probs = (sample.logits / fit_temperature(source.logits, source.labels, self.bounds)).softmax(dim=1)
        return transported_accuracy(probs, source.labels.bincount(minlength=source.num_classes))
