"""The oracle of ECL's tables."""

from dataclasses import dataclass

from pydantic import PositiveFloat, PositiveInt

from shiftcal.calibrators.base import FitData, register
from shiftcal.calibrators.solver import search_temperature
from shiftcal.calibrators.temperature import Temperature
from shiftcal.losses.soft_ece import soft_ece
from shiftcal.roles import Role


@register("soft_ece_oracle")
@dataclass(kw_only=True)
class SoftECEOracle(Temperature):
    """The temperature that minimises Soft-ECE on the evaluated target itself: a yardstick, not a method."""

    citation = "Karandikar et al. 2021"
    code = "hardware losses.soft_ece"
    needs = frozenset({Role.ORACLE})

    bins: PositiveInt = 15
    tau: PositiveFloat = 0.01

    def find_temperature(self, data: FitData) -> float:
        target = data[Role.ORACLE]
        return search_temperature(
            lambda t: soft_ece(target.logits / t, target.labels, self.bins, self.tau), self.bounds
        )
