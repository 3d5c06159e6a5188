"""No calibration, and one temperature fitted by NLL on each kind of labelled data."""

import math
from dataclasses import dataclass

from torch import Tensor

from shiftcal.calibrators.base import Calibrator, FitData, register
from shiftcal.calibrators.solver import BOUNDS, Bounds, fit_temperature
from shiftcal.outputs import Outputs
from shiftcal.roles import Role


@register("uncalibrated")
@dataclass(kw_only=True)
class Uncalibrated(Calibrator):
    """The model's own softmax."""

    citation = "the reference"
    code = "calibrators.solver"
    keeps_top_class = True

    def learn(self, data: FitData) -> None:
        pass

    def calibrated_logits(self, batch: Outputs) -> Tensor:
        return batch.logits


@dataclass(kw_only=True)
class Temperature(Calibrator):
    """softmax(z / T). Subclasses differ only in how they find T."""

    citation = "Guo et al. 2017"
    code = "calibrators.solver"
    keeps_top_class = True

    bounds: Bounds = BOUNDS

    def find_temperature(self, data: FitData) -> float:
        labelled = Outputs.concat(data.domains(*Role))
        return fit_temperature(labelled.logits, labelled.labels, self.bounds)

    def learn(self, data: FitData) -> None:
        self.temperature_ = self.find_temperature(data)
        at_bound = any(math.isclose(self.temperature_, bound, rel_tol=1e-4) for bound in self.bounds)
        self.diagnostics_ |= {"temperature": self.temperature_, "temperature_at_bound": at_bound}

    def calibrated_logits(self, batch: Outputs) -> Tensor:
        return batch.logits / self.temperature_


@register("ts_source")
@dataclass(kw_only=True)
class SourceTemperature(Temperature):
    """The temperature that minimises NLL on the held-out source."""

    needs = frozenset({Role.SOURCE})


@register("ts")
@dataclass(kw_only=True)
class PooledTemperature(Temperature):
    """The temperature that minimises NLL on all the labelled held-out data, pooled."""

    optional = frozenset({Role.SOURCE, Role.CALIBRATION})


@register("ts_oracle")
@dataclass(kw_only=True)
class OracleTemperature(Temperature):
    """The temperature that minimises NLL on the evaluated target itself: a yardstick, not a method."""

    needs = frozenset({Role.ORACLE})
