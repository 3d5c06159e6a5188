"""Linear maps of the logits or log-probabilities, fitted by NLL from the pooled temperature."""

from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import cross_entropy

from shiftcal.calibrators.base import Calibrator, FitData, register
from shiftcal.calibrators.minimise import PRIOR, minimise
from shiftcal.calibrators.sampling import stratified_folds
from shiftcal.calibrators.solver import fit_temperature
from shiftcal.outputs import Outputs
from shiftcal.roles import Role

LEAST_LOG = -50.0  # Dirichlet calibration clips probabilities before their logarithm.


@dataclass(kw_only=True)
class LinearMap(Calibrator):
    code = "calibrators.minimise calibrators.sampling calibrators.solver"
    optional = frozenset({Role.SOURCE, Role.CALIBRATION})

    max_iterations: PositiveInt = 200


def mean_nll(logits: Tensor, labels: Tensor) -> Tensor:
    return cross_entropy(logits, labels, reduction="none").double().mean()  # L-BFGS compares close values.


@register("vector_scaling")
@dataclass(kw_only=True)
class VectorScaling(LinearMap):
    """softmax(w ⊙ z + b), with a weight and a bias for each class."""

    citation = "Guo et al. 2017"

    def learn(self, data: FitData) -> None:
        pooled = data.held_out
        temperature = fit_temperature(pooled.logits, pooled.labels)
        logits, start = pooled.logits / temperature, torch.tensor([[1.0], [0.0]]).repeat(1, pooled.num_classes)

        def loss(line: Tensor) -> Tensor:
            prior = PRIOR * (line - start).square().sum() / len(pooled)
            return mean_nll(line[1].addcmul(line[0], logits), pooled.labels) + prior

        line, self.diagnostics_["reached_iteration_cap"] = minimise(loss, start, self.max_iterations)
        self.weight_, self.bias_ = line[0] / temperature, line[1]

    def calibrated_logits(self, batch: Outputs) -> Tensor:
        return self.weight_ * batch.logits + self.bias_


@register("dirichlet")
@dataclass(kw_only=True)
class Dirichlet(LinearMap):
    """softmax(W·ln p + b), with λ·(Σ off-diagonal W² + Σ b²) added to the mean NLL."""

    citation = "Kull et al. 2019"

    # λ. One value is used as it is; several are compared by cross-validated NLL.
    penalty: NonNegativeFloat | Annotated[tuple[NonNegativeFloat, ...], Field(min_length=1)] = (10, 1, 0.1, 0.01, 0.001)
    folds: Annotated[int, Field(ge=2)] = 3

    def learn(self, data: FitData) -> None:
        pooled = data.held_out
        inputs, labels = self._inputs(pooled), pooled.labels
        start = torch.eye(pooled.num_classes + 1, pooled.num_classes) / fit_temperature(inputs[:, :-1], labels)
        penalties = sorted(self.penalty, reverse=True) if isinstance(self.penalty, tuple) else [self.penalty]
        best = penalties[0]
        if len(penalties) > 1:
            folds = stratified_folds(labels, self.folds, torch.Generator().manual_seed(self.seed))
            splits = [(torch.cat(folds[:held] + folds[held + 1 :]), folds[held]) for held in range(self.folds)]
            least = torch.inf
            for penalty in penalties:
                maps = (self._fit(inputs[rows], labels[rows], start, penalty)[0] for rows, _ in splits)
                loss = sum(
                    float(mean_nll(inputs[rows] @ m, labels[rows])) for m, (_, rows) in zip(maps, splits, strict=True)
                )
                if loss >= least:
                    break  # It overfits already, and weaker penalties are the slowest to fit.
                best, least = penalty, loss
        self.map_, capped = self._fit(inputs, labels, start, best)
        self.diagnostics_ |= {"penalty": best, "reached_iteration_cap": capped}

    def calibrated_logits(self, batch: Outputs) -> Tensor:
        return self._inputs(batch) @ self.map_

    @staticmethod
    def _inputs(batch: Outputs) -> Tensor:
        """ln p and a column of ones, so that the map's last row is the bias."""
        log_p = batch.logits.log_softmax(dim=1).clamp(min=LEAST_LOG)
        return torch.cat([log_p, torch.ones_like(log_p[:, :1])], dim=1)

    def _fit(self, inputs: Tensor, labels: Tensor, start: Tensor, penalty: float) -> tuple[Tensor, bool]:
        strength = penalty * (start == 0) + PRIOR / len(labels)
        # Steps are taken in units of each entry's curvature, which the penalty makes very uneven.
        probs = (inputs @ start).softmax(dim=1)
        units = (inputs.square().T @ (probs * (1 - probs)) / len(labels) + 2 * strength + 1e-3).rsqrt()

        def loss(step: Tensor) -> Tensor:
            change = step * units
            return mean_nll(inputs @ (start + change), labels) + (strength * change.square()).double().sum()

        step, capped = minimise(loss, torch.zeros_like(start), self.max_iterations)
        return start + step * units, capped
