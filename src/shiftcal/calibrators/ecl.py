"""ECL on cached features: the last layer is retrained, as in the authors' notebook."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import cross_entropy

from shiftcal.calibrators.adam import Adam
from shiftcal.calibrators.auxiliary import Head, Posterior, fit_heads
from shiftcal.calibrators.base import Calibrator, FitData, register
from shiftcal.calibrators.sampling import halves, subsample
from shiftcal.losses.ecl import ECLSettings, Paradigm, own_posterior
from shiftcal.outputs import Outputs
from shiftcal.progress import Progress
from shiftcal.roles import Role

MEMBERSHIPS = 2**24  # The bound reads as many samples as keep their bin memberships to this many numbers.


@dataclass(kw_only=True)
class LastLayerECL(ECLSettings, Calibrator):
    """Learns z + ΔW·h + Δb from zero, by c·cross-entropy on the source plus ECL between the domains.

    Half of the held-out source trains, beside `train` if it is given. The other half calibrates the
    auxiliary head and chooses the epoch.
    """

    citation = "ECL 2026, arXiv 2605.21552"
    code = "calibrators.adam calibrators.auxiliary calibrators.discriminant calibrators.posterior"
    code += " calibrators.sampling calibrators.solver calibrators.views hardware losses.ecl losses.soft_ece"
    needs = frozenset({Role.SOURCE, Role.TARGET})
    optional = frozenset({Role.TRAIN})
    uses_features = True
    paradigm: ClassVar[Paradigm]

    posterior: Posterior = "linear"
    cross_entropy_weight: PositiveFloat = 0.5
    learning_rate: PositiveFloat = 1e-3
    epochs: PositiveInt = 100
    batch_size: PositiveInt = 100
    # "bound" keeps the epoch, from 0 on, with the least source calibration error plus direct ECL. By the
    # triangle inequality that sum stands in for the target's calibration error, and it needs no target label.
    keep: Literal["bound", "last"] = "bound"

    def learn(self, data: FitData) -> None:
        generator = torch.Generator().manual_seed(self.seed)
        half, check = halves(data[Role.SOURCE], generator)
        source, target = Outputs.concat([half, *data.domains(Role.TRAIN)]), data[Role.TARGET]
        learn_on = [half, source[len(half) :]] if Role.TRAIN in data else [half]
        top_label = self.paradigm == "top_label"
        heads = fit_heads(self.posterior, learn_on, check, target, top_label, generator) if self.auxiliary_head else []

        classes = source.num_classes
        ecl, direct = self.new_loss(self.paradigm, classes), self.new_loss(self.paradigm, classes, "direct")
        most = MEMBERSHIPS // direct.centres[0, ..., 0].numel()
        check, target_sample = subsample(check, most, generator), subsample(target, most, generator)
        self.weight_, self.bias_ = torch.zeros(source.features.shape[1], classes), torch.zeros(classes)
        optimiser = Adam([self.weight_, self.bias_], self.learning_rate)

        kept, progress = None, Progress("epoch", self.epochs)
        for epoch in range(self.epochs + 1):
            for rows in torch.randperm(len(source), generator=generator).split(self.batch_size) if epoch else ():
                batch, partners = (
                    source[rows],
                    target[torch.randint(len(target), rows.shape, generator=generator)],
                )
                z_s, z_t, p_s, p_t = self._forward([batch, partners], heads)
                optimiser.step(self.cross_entropy_weight * cross_entropy(z_s, batch.labels) + ecl(z_s, z_t, p_s, p_t))
            if self.keep == "last" and epoch < self.epochs:
                continue
            with torch.no_grad():
                z_s, z_t, p_s, p_t = self._forward([check, target_sample], heads)
                bound = float(direct.calibration_error(z_s, check.labels) + direct(z_s, z_t, p_s, p_t))
                if kept is None or bound < self.diagnostics_["bound"]:
                    kept = self.weight_.clone(), self.bias_.clone()
                    self.diagnostics_ |= {"best_epoch": epoch, "bound": bound}
            progress(epoch)
        assert kept is not None
        self.weight_, self.bias_ = kept

    def calibrated_logits(self, batch: Outputs) -> Tensor:
        return batch.logits + self.bias_.addmm(batch.features, self.weight_)

    def _forward(self, batches: list[Outputs], heads: list[Head]) -> tuple[Tensor, ...]:
        """The source's logits, the target's, and the posterior of each."""
        logits = [self.calibrated_logits(batch) for batch in batches]
        if not heads:
            return *logits, *(own_posterior(self.paradigm, own) for own in logits)
        return *logits, *(head(batch) for head, batch in zip(heads, batches, strict=True))


@register("ecl_top_label")
@dataclass(kw_only=True)
class TopLabelECL(LastLayerECL):
    """The last layer retrained with ECL on the top class's confidence."""

    paradigm = "top_label"


@register("ecl_class_wise")
@dataclass(kw_only=True)
class ClassWiseECL(LastLayerECL):
    """The last layer retrained with ECL on each class's probability."""

    paradigm = "class_wise"


@register("ecl_canonical")
@dataclass(kw_only=True)
class CanonicalECL(LastLayerECL):
    """The last layer retrained with ECL on the whole probability vector."""

    paradigm = "canonical"

    cross_entropy_weight: PositiveFloat = 10.0
