"""PseudoCal. `shiftcal.models.mixing.mix_target` makes its data from a model and the target's images."""

from dataclasses import dataclass

from shiftcal.calibrators.base import register
from shiftcal.calibrators.temperature import Temperature
from shiftcal.roles import Role


@register("pseudocal")
@dataclass(kw_only=True)
class PseudoCal(Temperature):
    """The temperature that minimises NLL on blends of target images, labelled by the model itself."""

    citation = "Hu et al. 2024"
    needs = frozenset({Role.MIXED_TARGET})
