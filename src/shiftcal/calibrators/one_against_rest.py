"""Each class's probability is recalibrated by itself, and the rows are then normalised."""

from dataclasses import dataclass

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot

from shiftcal.calibrators.base import Calibrator, FitData, register
from shiftcal.calibrators.minimise import PRIOR, minimise
from shiftcal.outputs import Outputs
from shiftcal.roles import Role

TRACE = 1e-6  # Of the model's own probabilities, added back to break ties and to fill a row of zeros.


@dataclass(kw_only=True)
class OneAgainstRest(Calibrator):
    code = "calibrators.minimise"
    optional = frozenset({Role.SOURCE, Role.CALIBRATION})

    def learn(self, data: FitData) -> None:
        pooled = data.held_out
        self.learn_maps(pooled.logits.softmax(dim=1), pooled.labels)

    def calibrated_logits(self, batch: Outputs) -> Tensor:
        probs = batch.logits.softmax(dim=1)
        return (self.mapped(probs) + TRACE * probs).log()

    def learn_maps(self, probs: Tensor, labels: Tensor) -> None:
        raise NotImplementedError

    def mapped(self, probs: Tensor) -> Tensor:
        raise NotImplementedError


@register("histogram")
@dataclass(kw_only=True)
class Histogram(OneAgainstRest):
    """Each class's frequency in equal-width bins of its probability. An empty bin gives its own centre."""

    citation = "Zadrozny and Elkan 2001"

    bins: PositiveInt = 15

    def learn_maps(self, probs: Tensor, labels: Tensor) -> None:
        cells, size = self._cells(probs), probs.shape[1] * self.bins
        counts = cells.flatten().bincount(minlength=size)
        hits = cells.gather(1, labels[:, None])[:, 0].bincount(minlength=size)
        centres = ((torch.arange(self.bins) + 0.5) / self.bins).repeat(probs.shape[1])
        self.frequencies_ = torch.where(counts > 0, hits / counts, centres)

    def mapped(self, probs: Tensor) -> Tensor:
        return self.frequencies_[self._cells(probs)]

    def _cells(self, probs: Tensor) -> Tensor:
        return (
            (probs * self.bins).ceil_().clamp_(1, self.bins).long().add_(torch.arange(probs.shape[1]) * self.bins - 1)
        )


@register("isotonic")
@dataclass(kw_only=True)
class Isotonic(OneAgainstRest):
    """For each class, the non-decreasing map of its probability with the least squared error."""

    citation = "Zadrozny and Elkan 2002"

    def learn_maps(self, probs: Tensor, labels: Tensor) -> None:
        from scipy.optimize import isotonic_regression

        self.knots_, truth = [], labels.numpy()
        for label, column in enumerate(probs.T.contiguous().numpy()):
            # A run of negatives between two positives always pools, so it enters as one weighted point.
            ranked, (positives, hits) = np.sort(column), np.unique(column[truth == label], return_counts=True)
            starts = ranked.searchsorted(positives)
            cuts = np.unique(np.concatenate([[0, len(ranked)], starts, ranked.searchsorted(positives, "right")]))
            sizes = np.diff(cuts)
            fit = isotonic_regression(np.bincount(cuts.searchsorted(starts), hits, len(sizes)) / sizes, weights=sizes)
            ends = np.stack([cuts[fit.blocks[:-1]], cuts[fit.blocks[1:]] - 1], axis=1).ravel()
            self.knots_.append(torch.from_numpy(np.stack([ranked[ends], fit.x[fit.blocks[:-1]].repeat(2)])))

    def mapped(self, probs: Tensor) -> Tensor:
        columns = zip(probs.T.numpy(), (knots.numpy() for knots in self.knots_), strict=True)
        return torch.from_numpy(np.stack([np.interp(column, x, y) for column, (x, y) in columns], axis=1))


@register("beta")
@dataclass(kw_only=True)
class Beta(OneAgainstRest):
    """For each class, sigmoid(a·ln p − b·ln(1 − p) + c), with a, b ≥ 0 and the least log-loss."""

    citation = "Kull et al. 2017"

    max_iterations: PositiveInt = 300

    def learn_maps(self, probs: Tensor, labels: Tensor) -> None:
        logs, truth = self._logs(probs), one_hot(labels, probs.shape[1]).float()
        identity = torch.tensor([[1.0], [1.0], [0.0]]).repeat(1, probs.shape[1])
        # One step in these units moves each term about equally, which L-BFGS needs to converge quickly.
        units = torch.cat([1 / logs.std(dim=1, correction=0).clamp(min=0.5), torch.ones(1, probs.shape[1])])

        def loss(scaled: Tensor) -> Tensor:
            each = binary_cross_entropy_with_logits(self._odds(logs, scaled * units), truth, reduction="none")
            return (each.sum(dim=0).double().sum() + PRIOR * (scaled * units - identity).square().sum()) / len(labels)

        lowest = torch.tensor([[0.0], [0.0], [-torch.inf]]).expand_as(identity)
        scaled, capped = minimise(loss, identity / units, self.max_iterations, lowest)
        self.coefficients_, self.diagnostics_["reached_iteration_cap"] = scaled * units, capped

    def mapped(self, probs: Tensor) -> Tensor:
        return self._odds(self._logs(probs), self.coefficients_).sigmoid()

    @staticmethod
    def _logs(probs: Tensor) -> Tensor:
        probs = probs.clamp(1e-12, 1 - 1e-7)
        return torch.stack([probs.log(), -(-probs).log1p()])

    @staticmethod
    def _odds(logs: Tensor, coefficients: Tensor) -> Tensor:
        return coefficients[2].addcmul(coefficients[0], logs[0]).addcmul(coefficients[1], logs[1])
