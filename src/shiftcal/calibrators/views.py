"""The ways in which `auto` looks at a sample."""

from torch import Tensor
from torch.nn.functional import normalize

from shiftcal.outputs import Outputs


def unmasked(logits: Tensor) -> Tensor:
    """A class masked with a huge negative number would overflow every distance."""
    return logits.maximum(logits.amax(dim=1, keepdim=True) - 200)


def points_of(outputs: Outputs) -> Tensor:
    """Its features. Without any the logits stand in, less their mean, which the softmax ignores."""
    if outputs.has_features:
        return outputs.features
    logits = unmasked(outputs.logits)
    return logits - logits.mean(dim=1, keepdim=True)


def views(outputs: Outputs) -> list[Tensor]:
    """Its points as they are, and their direction alone. A shift often changes their length most."""
    return [points := points_of(outputs), normalize(points)]


def centre_of(domain: Outputs) -> Tensor:
    return points_of(domain).mean(dim=0)


def bearings(outputs: Outputs, centre: Tensor) -> Tensor:
    """Directions from a domain's centre, which stay the same if the whole domain is moved or shrunk."""
    return normalize(points_of(outputs).to(centre) - centre)


def squared_distances(points: Tensor, others: Tensor) -> Tensor:
    centre = others.mean(dim=0)  # Far from the origin, the expansion below would lose its digits.
    points, others = points - centre, others - centre
    return (
        (points.square().sum(dim=1, keepdim=True) + others.square().sum(dim=1)).addmm(points, others.T, alpha=-2).relu()
    )
