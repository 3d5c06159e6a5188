"""ECL with one parameter. This variant is not in the paper."""

from dataclasses import dataclass

import torch
from pydantic import PositiveFloat, PositiveInt

from shiftcal.calibrators.auxiliary import Posterior, fit_heads
from shiftcal.calibrators.base import FitData, register
from shiftcal.calibrators.sampling import halves
from shiftcal.calibrators.solver import Bounds, search_temperature
from shiftcal.calibrators.temperature import Temperature
from shiftcal.losses.ecl import ECLoss
from shiftcal.roles import Role


@register("ecl_post_hoc")
@dataclass(kw_only=True)
class PostHocECL(Temperature):
    """The temperature that minimises the direct top-label ECL between the held-out source and the target."""

    citation = "this project, after ECL 2026"
    code = "calibrators.adam calibrators.auxiliary calibrators.discriminant calibrators.posterior"
    code += " calibrators.sampling calibrators.views hardware losses.ecl losses.soft_ece"
    needs = frozenset({Role.SOURCE, Role.TARGET})
    optional = frozenset({Role.TRAIN})
    uses_features = True

    posterior: Posterior = "linear"
    bounds: Bounds = (1.0, 50.0)
    bins: PositiveInt = 15
    tau: PositiveFloat | None = None

    def find_temperature(self, data: FitData) -> float:
        source, target, generator = data[Role.SOURCE], data[Role.TARGET], torch.Generator().manual_seed(self.seed)
        half, check = halves(source, generator)
        at_home, away = fit_heads(self.posterior, [half, *data.domains(Role.TRAIN)], check, target, True, generator)
        posteriors = at_home(source), away(target)
        loss = ECLoss("top_label", source.num_classes, form="direct", bins=self.bins, tau=self.tau)
        return search_temperature(lambda t: loss(source.logits / t, target.logits / t, *posteriors), self.bounds)
