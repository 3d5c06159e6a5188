"""The ways in which `auto` looks at a sample."""

from torch import Tensor
from torch.nn.functional import normalize

from shiftcal.outputs import Outputs, unchecked

RULED_OUT = 200  # A class whose tempered logit is this far below the top is masked, or as good as.


def ruled_out(logits: Tensor) -> Tensor:
    return logits <= logits.amax(dim=1, keepdim=True) - RULED_OUT


def prepared(outputs: Outputs, temperature: float) -> Outputs:
    """Tempered logits, with no mask so huge that distances overflow. Less their mean, they stand in for features."""
    logits = outputs.logits / temperature
    logits = logits.maximum(logits.amax(dim=1, keepdim=True) - RULED_OUT)
    features = outputs.features if outputs.has_features else logits - logits.mean(dim=1, keepdim=True)
    return unchecked(logits, features, outputs.labels if outputs.has_labels else None)


def views(outputs: Outputs) -> list[Tensor]:
    """Its features as they are, and their direction alone. A shift often changes their length most."""
    return [outputs.features, normalize(outputs.features)]


def centre_of(domain: Outputs, doubt: float) -> Tensor:
    """With no doubt of the predictions, each predicted class counts equally, so class frequencies do not move it.

    With more doubt it comes nearer to the plain mean.
    """
    predicted = domain.logits.argmax(dim=1)
    weights = 1 / (predicted.bincount() + 1 + doubt * len(domain) / domain.num_classes)[predicted]
    return (weights / weights.sum()) @ domain.features


def bearings(outputs: Outputs, centre: Tensor) -> Tensor:
    """Directions from a domain's centre, which stay the same if the whole domain is moved or shrunk."""
    return normalize(outputs.features.to(centre) - centre)


def squared_distances(points: Tensor, others: Tensor) -> Tensor:
    centre = others.mean(dim=0)  # Far from the origin, the expansion below would lose its digits.
    points, others = points - centre, others - centre
    return (
        (points.square().sum(dim=1, keepdim=True) + others.square().sum(dim=1)).addmm(points, others.T, alpha=-2).relu()
    )
