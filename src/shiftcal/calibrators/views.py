"""The ways in which `auto` looks at a sample."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from shiftcal.outputs import Outputs, unchecked

RULED_OUT = 200  # A class whose tempered logit is this far below the top is masked, or as good as.


def ruled_out(logits: Tensor) -> Tensor:
    return logits - logits.amax(dim=1, keepdim=True) <= -RULED_OUT


def masked(logits: Tensor, like: Tensor) -> Tensor:
    """A class that is ruled out in `like` stays so, by a mask small enough that no distance overflows."""
    logits = logits.masked_fill(ruled_out(like), -torch.inf)
    return (logits - logits.amax(dim=1, keepdim=True)).clamp(min=-RULED_OUT)


def prepared(outputs: Outputs, temperature: float) -> Outputs:
    """With tempered logits. Less their mean, they stand in for features."""
    logits = masked(tempered := outputs.logits / temperature, tempered)
    features = outputs.features if outputs.has_features else logits - logits.mean(dim=1, keepdim=True)
    return unchecked(logits, features, outputs.labels if outputs.has_labels else None)


def bearings(outputs: Outputs, centre: Tensor) -> Tensor:
    """Directions from a domain's centre, which stay the same if the whole domain is moved or shrunk."""
    return normalize(outputs.features - centre)


def support(probs: Tensor, batch: Outputs) -> Tensor:
    """From N × K probabilities, those of the model's answers."""
    return probs.gather(1, batch.logits.argmax(dim=1, keepdim=True))[:, 0]


def squared_distances(points: Tensor, others: Tensor) -> Tensor:
    centre = others.mean(dim=0)  # Far from the origin, the expansion below would lose its digits.
    points, others = points - centre, others - centre
    return (
        (points.square().sum(dim=1, keepdim=True) + others.square().sum(dim=1)).addmm(points, others.T, alpha=-2).relu()
    )
