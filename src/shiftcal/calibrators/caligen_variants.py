"""Methods that start from a fitted CaliGen head. They take CaliGen's settings."""

from dataclasses import dataclass

from torch import Tensor

from shiftcal.calibrators.base import Calibrator, FitData, register
from shiftcal.calibrators.caligen import CaliGen, CaliGenSettings
from shiftcal.calibrators.solver import BOUNDS, fit_temperature
from shiftcal.outputs import Outputs


@dataclass(kw_only=True)
class AfterCaliGen(CaliGenSettings):
    code = "calibrators.solver"

    def builds_on(self) -> Calibrator:
        return CaliGen(**self.settings)

    def scaled_logits(self, batch: Outputs) -> Tensor:
        """The logits that the temperature is for."""
        raise NotImplementedError

    def learn(self, data: FitData) -> None:
        pooled = data.held_out
        self.temperature_ = fit_temperature(self.scaled_logits(pooled), pooled.labels)
        self.diagnostics_ |= self.base_.diagnostics_
        self.diagnostics_ |= {"temperature": self.temperature_, "temperature_at_bound": self.temperature_ in BOUNDS}


@register("caligen_ts")
@dataclass(kw_only=True)
class CaliGenTemperature(AfterCaliGen):
    """CaliGen, then a temperature fitted on its head's logits."""

    def scaled_logits(self, batch: Outputs) -> Tensor:
        return self.base_.calibrated_logits(batch)

    def calibrated_logits(self, batch: Outputs) -> Tensor:
        return self.scaled_logits(batch) / self.temperature_


@register("caligen_ensemble")
@dataclass(kw_only=True)
class CaliGenEnsemble(AfterCaliGen):
    """The mean of CaliGen's logits and the model's own at the pooled temperature."""

    def scaled_logits(self, batch: Outputs) -> Tensor:
        return batch.logits

    def calibrated_logits(self, batch: Outputs) -> Tensor:
        return (self.base_.calibrated_logits(batch) + batch.logits / self.temperature_) / 2
