"""The ways in which `auto` looks at a sample."""

from torch import Tensor
from torch.nn.functional import normalize

from shiftcal.outputs import Outputs


def unmasked(logits: Tensor) -> Tensor:
    """A class masked with a huge negative number would overflow every distance."""
    return logits.maximum(logits.amax(dim=1, keepdim=True) - 200)


def views(outputs: Outputs) -> list[Tensor]:
    """Its features as they are, and their direction alone. A shift often changes their length most.

    Without features, the logits stand in, less their mean, which the softmax ignores.
    """
    points = outputs.features if outputs.has_features else unmasked(outputs.logits)
    points = points if outputs.has_features else points - points.mean(dim=1, keepdim=True)
    return [points, normalize(points)]


def squared_distances(points: Tensor, others: Tensor) -> Tensor:
    centre = others.mean(dim=0)  # Far from the origin, the expansion below would lose its digits.
    points, others = points - centre, others - centre
    return (
        (points.square().sum(dim=1, keepdim=True) + others.square().sum(dim=1)).addmm(points, others.T, alpha=-2).relu()
    )
