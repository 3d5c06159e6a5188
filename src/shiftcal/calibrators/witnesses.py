"""Three witnesses of the model's answers on a target, and how much less they support them there than at home."""

from typing import Any

import torch
from torch import Tensor

from shiftcal.calibrators.alignment import aligned, evenly, fit_alignment
from shiftcal.calibrators.discriminant import fit_discriminant, scored
from shiftcal.calibrators.shift import MOST_COMPARED, Shift
from shiftcal.calibrators.views import bearings, support
from shiftcal.outputs import Outputs

NEIGHBOURS = 5
MOST_HEARD = 10_000  # Samples of each domain.

Witnesses = dict[str, Any]


def fit_witnesses(
    source: Outputs, target: Outputs, temperature: float, shift: Shift, generator: torch.Generator
) -> tuple[Witnesses, Tensor, Tensor]:
    """Also the source's accuracy, and 2 × 4 means, on the source and on the target, all at the target's frequencies.

    Two say how far the aligned logits bear out the model's answers: their probability for those, and how often they
    agree. Two say how far the aligned answers are borne out in turn: by the discriminant, and by the neighbours.
    """
    source, target = (own[torch.randperm(len(own), generator=generator)[:MOST_HEARD]] for own in (source, target))
    home, centre = (
        weights @ own.features for weights, own in zip(evenly(source, target, shift), (source, target), strict=True)
    )
    known, unknown = bearings(source, home), bearings(target, centre)
    discriminant, held_out = fit_discriminant(known, source.labels, source.num_classes, generator)
    alignment, weights = fit_alignment(source, target, temperature, shift)
    crowd = min(len(source), len(target), MOST_COMPARED)  # Equally large in both, so that only the shift differs.

    def hearing(domain: Outputs, points: Tensor, first: Tensor, second: Tensor) -> Tensor:
        answers, rows = first.argmax(dim=1), torch.arange(len(domain))
        agreed = (answers == domain.logits.argmax(dim=1)).float()
        checks = [probs[rows, answers] for probs in (second, _hearsay(points, first, crowd))]
        return torch.stack([support(first, domain), agreed, *checks])

    before = hearing(source, known, (source.logits / temperature).softmax(dim=1), held_out)
    after = hearing(target, unknown, aligned(alignment, target), scored(discriminant, unknown).softmax(dim=1))
    witnesses = {"temperature": temperature, "alignment": alignment, "centre": centre, "discriminant": discriminant}
    accuracy = (source.logits.argmax(dim=1) == source.labels).float() @ weights
    return witnesses, accuracy, torch.stack([before @ weights, after.mean(dim=1)])


def opinions(witnesses: Witnesses, batch: Outputs) -> list[Tensor]:
    """The probabilities of the model, the aligned logits and the discriminant. Neighbours would need samples stored."""
    own = (batch.logits / witnesses["temperature"]).softmax(dim=1)
    second = scored(witnesses["discriminant"], bearings(batch, witnesses["centre"])).softmax(dim=1)
    return [own, aligned(witnesses["alignment"], batch), second]


def _hearsay(points: Tensor, probs: Tensor, crowd: int) -> Tensor:
    """For each point, the mean probabilities of its nearest among the first `crowd`."""
    likeness = (points @ points[:crowd].T).fill_diagonal_(-2)  # No sample is its own neighbour.
    return probs[likeness.topk(NEIGHBOURS).indices].mean(dim=1)
