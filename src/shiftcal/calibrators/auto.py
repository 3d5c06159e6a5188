"""One method for whatever data there is. docs/auto.md explains it."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from shiftcal.calibrators.base import Calibrator, FitData, register
from shiftcal.calibrators.experts import consulted, fit_experts
from shiftcal.calibrators.solver import BOUNDS, fit_temperature
from shiftcal.calibrators.verdict import fit_verdict, judged
from shiftcal.calibrators.views import masked, prepared
from shiftcal.errors import InputError
from shiftcal.outputs import Outputs, unchecked
from shiftcal.roles import Role


@register("auto")
@dataclass(kw_only=True)
class Auto(Calibrator):
    """A temperature; or experts, given calibration domains. Then witnesses, given a target that has shifted."""

    citation = "this project"
    code = "calibrators.alignment calibrators.discriminant calibrators.experts calibrators.kernel calibrators.minimise"
    code += " calibrators.sampling calibrators.shift calibrators.solver calibrators.top_label calibrators.verdict"
    code += " calibrators.views calibrators.witnesses"
    optional = frozenset({Role.SOURCE, Role.CALIBRATION, Role.TARGET})
    prefers_features = True
    keeps_samples = 3000  # The landmarks, and about as much again for the covariance.

    def learn(self, data: FitData) -> None:
        if not data.held_out_domains:
            raise InputError('"auto" needs source= or calibration= in fit().')
        generator, self.experts_, self.verdict_ = torch.Generator().manual_seed(self.seed), None, None
        labelled = data.held_out
        self.temperature_ = fit_temperature(labelled.logits, labelled.labels)
        self.known_ = labelled.labels.bincount(minlength=labelled.num_classes) > 0
        self.diagnostics_ |= {"temperature": self.temperature_, "temperature_at_bound": self.temperature_ in BOUNDS}
        if Role.CALIBRATION in data:
            sources = sum(map(len, data.domains(Role.SOURCE)))
            sizes = [len(domain) for domain in data.domains(Role.CALIBRATION)]
            self.experts_, labelled = fit_experts(prepared(labelled, self._scale), sources, sizes, generator)
        elif Role.TARGET in data:
            labelled = self._consulted(labelled)
        if Role.TARGET in data:
            target = data[Role.TARGET]
            target = target if self.known_.all() else target[self.known_[target.logits.argmax(dim=1)]]
            temperature = 1.0 if self.experts_ else self.temperature_ / self._scale
            familiar = [prepared(domain, self._scale) for domain in data.held_out_domains if self.experts_]
            self.verdict_, found = fit_verdict(labelled, familiar, self._consulted(target), temperature, generator)
            self.diagnostics_ |= found

    def calibrated_logits(self, batch: Outputs) -> Tensor:
        plain = batch.logits / self.temperature_
        if not self.experts_ and not self.verdict_:
            return plain
        seen = self._consulted(batch if self.reads_features else batch.without_features())
        logits = masked(judged(self.verdict_, seen), seen.logits) if self.verdict_ else seen.logits
        # Only the model knows a class that has no labelled sample.
        return torch.where(self.known_[plain.argmax(dim=1), None], logits, plain)

    @property
    def _scale(self) -> float:
        """Not below 1: a source with no mistakes has so low a temperature that every other class would seem masked."""
        return max(self.temperature_, 1.0)

    def _consulted(self, outputs: Outputs) -> Outputs:
        """Prepared, with the experts' logits in place of the model's if there are experts."""
        seen = prepared(outputs, self._scale)
        return unchecked(consulted(self.experts_, seen), seen.features, None) if self.experts_ else seen

    def _select(self, roles: dict[str, Any]) -> dict[Role, list[Outputs]]:
        """A temperature alone must not ask for features when it is applied."""
        domains = super()._select(roles)
        if set(domains) == {Role.SOURCE}:
            return {Role.SOURCE: [outputs.without_features() for outputs in domains[Role.SOURCE]]}
        return domains
