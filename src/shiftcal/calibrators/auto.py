"""One method for whatever data there is. docs/auto.md explains it."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from shiftcal.calibrators.base import Calibrator, FitData, register
from shiftcal.calibrators.experts import consulted, fit_experts
from shiftcal.calibrators.solver import BOUNDS, fit_temperature
from shiftcal.calibrators.witnesses import fit_witnesses, witnessed
from shiftcal.errors import InputError
from shiftcal.outputs import Outputs, unchecked
from shiftcal.roles import Role


@register("auto")
@dataclass(kw_only=True)
class Auto(Calibrator):
    """A temperature; or experts, given calibration domains. Then witnesses, given a target that has shifted."""

    citation = "this project"
    code = "calibrators.discriminant calibrators.experts calibrators.minimise calibrators.sampling calibrators.shift"
    code += " calibrators.solver calibrators.top_label calibrators.views calibrators.witnesses"
    optional = frozenset({Role.SOURCE, Role.CALIBRATION, Role.TARGET})
    prefers_features = True
    keeps_samples = 3000

    def learn(self, data: FitData) -> None:
        if not data.held_out_domains:
            raise InputError('"auto" needs source= or calibration= in fit().')
        generator, self.experts_, self.witnesses_ = torch.Generator().manual_seed(self.seed), None, None
        if Role.CALIBRATION in data:
            self.experts_, labelled = fit_experts(data.domains(Role.SOURCE), data.domains(Role.CALIBRATION), generator)
            self.temperature_ = 1.0
        else:
            labelled = data.held_out
            self.temperature_ = fit_temperature(labelled.logits, labelled.labels)
            self.diagnostics_ |= {"temperature": self.temperature_, "temperature_at_bound": self.temperature_ in BOUNDS}
        if Role.TARGET in data:
            self.witnesses_, found = fit_witnesses(
                labelled, self._consulted(data[Role.TARGET]), self.temperature_, generator
            )
            self.diagnostics_ |= found

    def calibrated_logits(self, batch: Outputs) -> Tensor:
        batch = self._consulted(batch if self.reads_features else batch.without_features())
        return witnessed(self.witnesses_, batch) if self.witnesses_ else batch.logits / self.temperature_

    def _select(self, roles: dict[str, Any]) -> dict[Role, list[Outputs]]:
        """A temperature alone must not ask for features when it is applied."""
        domains = super()._select(roles)
        if set(domains) == {Role.SOURCE}:
            return {Role.SOURCE: [outputs.without_features() for outputs in domains[Role.SOURCE]]}
        return domains

    def _consulted(self, outputs: Outputs) -> Outputs:
        """With the experts' logits in place of the model's, if there are experts."""
        if not self.experts_:
            return outputs
        return unchecked(consulted(self.experts_, outputs), outputs.features if outputs.has_features else None, None)
