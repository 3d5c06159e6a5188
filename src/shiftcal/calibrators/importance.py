"""Temperatures fitted on the source, reweighted to look like the target."""

from dataclasses import dataclass

import torch
from torch import Tensor

from shiftcal.calibrators.base import FitData, register
from shiftcal.calibrators.density_ratio import effective_sample_size, log_density_ratio
from shiftcal.calibrators.matching import brier_temperature, matching_temperature, mean_confidence
from shiftcal.calibrators.solver import Bounds, fit_temperature
from shiftcal.calibrators.temperature import Temperature
from shiftcal.roles import Role

LARGEST_LOG_WEIGHT = 50.0  # Domains that do not overlap would overflow a variance.


@dataclass(kw_only=True)
class ImportanceWeighted(Temperature):
    """The discriminator learns from `train` if it is given, else from the held-out source."""

    code = "calibrators.density_ratio calibrators.matching calibrators.sampling"
    needs = frozenset({Role.SOURCE, Role.TARGET})
    optional = frozenset({Role.TRAIN})
    uses_features = True

    def log_weights(self, data: FitData) -> Tensor:
        known = data[Role.TRAIN if Role.TRAIN in data else Role.SOURCE]
        log_weights = log_density_ratio(known, data[Role.TARGET], data[Role.SOURCE], self.seed)
        self.diagnostics_["effective_sample_size"] = effective_sample_size(log_weights)
        return log_weights


@register("weighted_ts")
@dataclass(kw_only=True)
class WeightedTemperature(ImportanceWeighted):
    """The temperature that minimises the importance-weighted NLL of the source."""

    citation = "Pampari and Ermon 2020"

    def find_temperature(self, data: FitData) -> float:
        source = data[Role.SOURCE]
        return fit_temperature(source.logits, source.labels, self.bounds, self.log_weights(data).softmax(dim=0))


@register("cpcs")
@dataclass(kw_only=True)
class CPCS(ImportanceWeighted):
    """The temperature that minimises the importance-weighted Brier score of the source."""

    citation = "Park et al. 2020, short form"

    def find_temperature(self, data: FitData) -> float:
        source = data[Role.SOURCE]
        return brier_temperature(source.logits, source.labels, self.log_weights(data).softmax(dim=0), self.bounds)


@register("transcal")
@dataclass(kw_only=True)
class TransCal(ImportanceWeighted):
    """The temperature at which mean target confidence equals an importance-weighted estimate of accuracy."""

    citation = "Wang et al. 2020"

    bounds: Bounds = (1.0, 200.0)
    flatten: bool = True  # Learn λ in w^λ, to lower the estimate's bias.
    control_variates: bool = True  # To lower its variance.

    def find_temperature(self, data: FitData) -> float:
        from scipy.optimize import minimize

        source, target = data[Role.SOURCE], data[Role.TARGET].logits
        log_weights = self.log_weights(data).clamp(max=LARGEST_LOG_WEIGHT)
        correct = (source.logits.argmax(dim=1) == source.labels).double()
        confidence = mean_confidence(source.logits, fit_temperature(source.logits, source.labels))

        def accuracy(exponent: float) -> float:
            return 1 - estimated_error((exponent * log_weights).exp(), correct, confidence, self.control_variates)

        exponent = 1.0
        if self.flatten:
            # One equation in two unknowns, so the authors' optimiser and starting point are part of the method.
            precise = target.double()
            found = minimize(
                lambda x: abs(mean_confidence(precise, x[0]) - accuracy(x[1])),
                x0=[min(max(2.0, self.bounds[0]), self.bounds[1]), 0.5],
                method="SLSQP",
                bounds=[self.bounds, (0, 1)],
            )
            exponent = float(found.x[1])
        self.diagnostics_ |= {"lambda": exponent, "estimated_accuracy": accuracy(exponent)}
        return matching_temperature(target, accuracy(exponent), self.bounds)


def estimated_error(weights: Tensor, correct: Tensor, confidence: float, control_variates: bool = True) -> float:
    """The mean of weight × error, corrected by how far the weights' mean is from 1 and accuracy from confidence."""

    def corrected(values: Tensor, variate: Tensor, expected: float) -> Tensor:
        centred = variate - variate.mean()
        spread = centred @ centred
        if spread <= torch.finfo(spread.dtype).eps * (variate @ variate):
            return values  # A constant says nothing: no shift, λ = 0, or a source that is all right.
        return values - (values @ centred) / spread * (variate - expected)

    errors = weights * (1 - correct)
    if control_variates:
        errors = corrected(corrected(errors, weights, 1), correct, confidence)
    return float(errors.mean())
