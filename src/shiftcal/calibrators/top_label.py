"""Methods that recalibrate the top class's confidence, and keep the class."""

from dataclasses import dataclass

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor

from shiftcal.calibrators.base import Calibrator, FitData, register
from shiftcal.outputs import Outputs
from shiftcal.roles import Role


def top_label(outputs: Outputs) -> tuple[Tensor, Tensor]:
    """Each prediction's confidence, in float64 so that few tie at 1, and its class."""
    top, predicted = outputs.logits.max(dim=1)
    return 1 / (outputs.logits - top[:, None]).exp().sum(dim=1, dtype=torch.float64), predicted


def with_confidence(logits: Tensor, confidence: Tensor) -> Tensor:
    """Log-probabilities that give the top class this confidence, or just over 1/K if that is more.

    The other classes share the rest as they did, flattened only as far as keeps the top class on top.
    """
    classes, top = logits.shape[1], logits.argmax(dim=1, keepdim=True)
    confidence = confidence[:, None].clamp(1.001 / classes, 1 - 1e-7)
    shares = logits.double().scatter(1, top, -torch.inf).softmax(dim=1)
    even, largest = 1 / (classes - 1), shares.amax(dim=1, keepdim=True)
    excess = largest - 0.9995 * confidence / (1 - confidence)
    shares = shares.lerp(shares.new_tensor(even), (excess / (largest - even).clamp(min=1e-12)).clamp(0, 1))
    return (shares * (1 - confidence)).scatter(1, top, confidence).log()


@dataclass(kw_only=True)
class TopLabel(Calibrator):
    optional = frozenset({Role.SOURCE, Role.CALIBRATION})
    keeps_top_class = True


@register("top_label_histogram")
@dataclass(kw_only=True)
class TopLabelHistogram(TopLabel):
    """For each predicted class, the accuracy in equal-mass bins of confidence. Rarer classes are left alone."""

    citation = "Gupta and Ramdas 2022"

    points_per_bin: PositiveInt = 50

    def learn(self, data: FitData) -> None:
        pooled = data.held_out
        confidence, predicted = top_label(pooled)
        correct, counts = (predicted == pooled.labels).double(), predicted.bincount(minlength=pooled.num_classes)
        most = max(1, int(counts.max()) // self.points_per_bin)
        # Each class's upper bin edges and accuracies, padded to one length.
        self.edges_ = torch.full((pooled.num_classes, most), torch.inf, dtype=torch.float64)
        self.accuracies_ = torch.zeros_like(self.edges_)
        self.binned_ = counts >= self.points_per_bin
        for label in self.binned_.nonzero()[:, 0]:
            own, right = confidence[predicted == label], correct[predicted == label]
            parts = own.sort().values.tensor_split(len(own) // self.points_per_bin)
            edges = torch.stack([part[-1] for part in parts]).unique()[:-1]  # Tied samples share a bin.
            index = torch.searchsorted(edges, own)
            self.edges_[label, : len(edges)] = edges
            self.accuracies_[label, : len(edges) + 1] = index.bincount(right) / index.bincount()
        self.diagnostics_["classes_left_uncalibrated"] = int((~self.binned_).sum())

    def calibrated_logits(self, batch: Outputs) -> Tensor:
        confidence, predicted = top_label(batch)
        index = (confidence[:, None] > self.edges_[predicted]).sum(dim=1)
        binned = with_confidence(batch.logits, self.accuracies_[predicted, index])
        return torch.where(self.binned_[predicted, None], binned, batch.logits)


@register("multi_domain_isotonic")
@dataclass(kw_only=True)
class MultiDomainIsotonic(TopLabel):
    """The non-decreasing map of confidence with the least squared error on its worst domain, or on the pool."""

    citation = "Wald et al. 2021"

    robust: bool = True
    max_iterations: PositiveInt = 300

    def learn(self, data: FitData) -> None:
        from scipy.optimize import isotonic_regression

        domains, pooled = data.held_out_domains, data.held_out
        confidence, predicted = top_label(pooled)
        levels, level = np.unique(confidence.numpy(), return_inverse=True)
        correct, sizes = (predicted == pooled.labels).numpy(), np.array([len(domain) for domain in domains])
        owner = np.repeat(np.arange(len(sizes)), sizes)

        # Multiplicative weights on the domains. Their weighted loss bounds the best worst loss from below.
        shares, best, lower = sizes / sizes.sum(), np.inf, 0.0
        for iteration in range(self.max_iterations if self.robust else 1):
            weights = (shares / sizes)[owner]
            mass = np.bincount(level, weights)
            fitted = isotonic_regression(np.bincount(level, weights * correct) / mass, weights=mass).x
            losses = np.bincount(owner, (fitted[level] - correct) ** 2) / sizes
            if losses.max() < best:
                best, values = losses.max(), fitted
            if best - (lower := max(lower, shares @ losses)) < 1e-5:
                break
            shares = (shares * np.exp(20 * (losses - losses.max()) / np.sqrt(iteration + 1))).clip(min=1e-9)
            shares /= shares.sum()
        steps = np.diff(values, prepend=-1, append=2) != 0
        ends = steps[:-1] | steps[1:]  # Of each flat stretch: enough to interpolate between.
        self.knots_ = torch.tensor(np.stack([levels[ends], values[ends]]))
        self.diagnostics_["worst_domain_loss"] = float(best)

    def calibrated_logits(self, batch: Outputs) -> Tensor:
        levels, values = self.knots_.numpy()
        return with_confidence(batch.logits, torch.from_numpy(np.interp(top_label(batch)[0], levels, values)))
