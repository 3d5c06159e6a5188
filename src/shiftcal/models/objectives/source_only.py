"""Losses that aim at calibration on the training data, and see no other domain."""

from dataclasses import dataclass
from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import cross_entropy

from shiftcal.losses.dece import dece
from shiftcal.losses.focal import focal_loss
from shiftcal.losses.kde import kde_ece
from shiftcal.losses.soft_ece import soft_ece
from shiftcal.models.objectives.base import Objective, register

LOSSES = "losses.dece losses.focal losses.kde losses.soft_ece"


@register("focal")
@dataclass(kw_only=True)
class Focal(Objective):
    """Focal loss in place of cross-entropy: FLSD-53, unless γ is given."""

    citation = "Mukhoti et al. 2020"
    code = LOSSES

    gamma: NonNegativeFloat | None = None

    def logit_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return focal_loss(logits, labels, self.gamma)


@register("soft_ece")
@dataclass(kw_only=True)
class SoftECE(Objective):
    """Cross-entropy plus the batch's soft-binned ECE."""

    citation = "Karandikar et al. 2021"
    code = LOSSES

    weight: NonNegativeFloat = 0.1
    bins: PositiveInt = 15
    tau: PositiveFloat = 0.01

    def logit_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(logits, labels) + self.weight * soft_ece(logits, labels, self.bins, self.tau)


@register("dece")
@dataclass(kw_only=True)
class DECE(Objective):
    """Cross-entropy plus the batch's differentiable ECE."""

    citation = "Bohdal et al. 2023"
    code = LOSSES

    weight: NonNegativeFloat = 0.1
    bins: PositiveInt = 15
    rank_scale: PositiveFloat = 100.0
    tau: PositiveFloat = 0.01

    def logit_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        penalty = dece(logits, labels, self.bins, self.rank_scale, self.tau)
        return cross_entropy(logits, labels) + self.weight * penalty


@register("kde")
@dataclass(kw_only=True)
class KDE(Objective):
    """Cross-entropy plus the batch's kernel estimate of canonical calibration error."""

    citation = "Popordanoska et al. 2022"
    code = LOSSES

    weight: NonNegativeFloat = 0.1
    bandwidth: PositiveFloat = 0.02
    power: Literal[1, 2] = 1

    def logit_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(logits, labels) + self.weight * kde_ece(logits, labels, self.bandwidth, self.power)
