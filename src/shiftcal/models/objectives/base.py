"""The interface between the training loop and an objective."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from shiftcal.methods import Method, Registry
from shiftcal.models.networks import Network
from shiftcal.roles import Role


@dataclass
class Batch:
    """Equally many images for each role that the objective needs. The target has no labels."""

    images: dict[Role, Tensor]
    labels: dict[Role, Tensor]
    step: int


@dataclass(kw_only=True)
class Objective(Method):
    needs = frozenset({Role.TRAIN})
    code = "hardware models.networks models.small"

    def build(self, new_network: Callable[..., Network]) -> nn.Module:
        """A module from images to (features, logits), whose last layer is `head`.

        Whatever else the objective learns or tracks belongs in it, so that checkpoints hold that too.
        """
        return new_network()

    def loss(self, model: Any, batch: Batch) -> Tensor:
        _, logits = model(batch.images[Role.TRAIN])
        return self.logit_loss(logits, batch.labels[Role.TRAIN])

    def logit_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """All that an objective on the training batch's logits alone has to write."""
        return cross_entropy(logits, labels)


OBJECTIVES: Registry[Objective] = Registry("objective", "shiftcal.models.objectives")
register = OBJECTIVES.register


@register("cross_entropy")
@dataclass(kw_only=True)
class CrossEntropy(Objective):
    """Plain training: the default."""

    citation = "the reference"
