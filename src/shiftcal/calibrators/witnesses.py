"""`auto` with an unlabelled target: classifiers, each re-centred on it, say how likely the model's answer is."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from shiftcal.calibrators.sampling import subsample
from shiftcal.calibrators.shift import unexplained_shift
from shiftcal.calibrators.solver import fit_temperature
from shiftcal.calibrators.top_label import with_confidence
from shiftcal.calibrators.views import views
from shiftcal.outputs import Outputs

QUIET, LOUD = 2.0, 4.0  # Sigmas of shift, from which the witnesses begin to count, and count in full.
REACH = 2.0  # A shift of size s is taken to displace at most 2s of the predictions. The rest is class frequencies.
SHRINKAGE = 0.5
FOLDS = 5
MOST_SAMPLES, MOST_TESTED = 10_000, 2000  # Of each domain: in all, and in the kernel test.

Witnesses = dict[str, Any]


def fit_witnesses(
    source: Outputs, target: Outputs, temperature: float, generator: torch.Generator
) -> tuple[Witnesses | None, dict[str, float]]:
    """None if class frequencies and noise explain the target. Also, what was found."""
    classes = source.num_classes
    known, unknown = (
        subsample(source, max(MOST_TESTED, 4 * classes), generator),
        subsample(target, MOST_TESTED, generator),
    )
    shift = unexplained_shift(views(known)[0], known.labels, views(unknown)[0], classes)
    weight = min(max((shift.sigmas - QUIET) / (LOUD - QUIET), 0), 1)
    found = {"shift_sigmas": shift.sigmas, "shift_size": shift.size, "witness_weight": weight}
    if not weight:
        return None, found

    usual = source.labels.bincount(minlength=classes) + 0.5
    usual /= usual.sum()
    displaced = float((shift.frequencies - usual).abs().sum() / 2)
    frequencies = shift.frequencies.lerp(usual, min(1, REACH * shift.size / max(displaced, 1e-9))).clamp(
        min=1e-3 / classes
    )
    source, target = (subsample(outputs, MOST_SAMPLES, generator) for outputs in (source, target))

    maps = []
    for labelled, unlabelled in zip(views(source), views(target), strict=True):
        slope, bias, means = _calibrated_discriminant(labelled, source.labels, classes, generator)
        offset = unlabelled.mean(dim=0) - frequencies @ means
        maps.append([slope, bias - offset @ slope + frequencies.log()])
    witnesses: Witnesses = {
        "weight": weight,
        "temperature": temperature,
        "maps": maps,
        "biases": torch.zeros(3, 1, classes),
    }
    noise = float(frequencies @ (1 - frequencies)) * (1 / len(source) + 1 / len(target))
    witnesses["biases"] = torch.stack(
        [_balancing(logits, frequencies, noise) for logits in _testimony(witnesses, target)]
    )
    return witnesses, found


def witnessed(witnesses: Witnesses, batch: Outputs) -> Tensor:
    """Log-probabilities that keep the model's top class."""
    probs, top = _testimony(witnesses, batch).softmax(dim=2), batch.logits.argmax(dim=1, keepdim=True)
    # The witnesses share the model's blind spots, so the doubter counts for most: a harmonic mean.
    support = probs.gather(2, top.expand(len(probs), -1, -1))[..., 0].double().clamp(min=1e-9)
    others = probs.mean(dim=0).clamp(min=1e-30).log().scatter(1, top, 1.0)
    adapted = with_confidence(others, 1 / support.reciprocal().mean(dim=0)).exp()
    plain = (batch.logits.double() / witnesses["temperature"]).softmax(dim=1)
    return plain.lerp(adapted, witnesses["weight"]).log()


def _testimony(witnesses: Witnesses, batch: Outputs) -> Tensor:
    """3 × N × K logits: the model's own, and a discriminant's for each view."""
    lines = (bias.addmm(points, slope) for (slope, bias), points in zip(witnesses["maps"], views(batch), strict=True))
    return torch.stack([batch.logits / witnesses["temperature"], *lines]) + witnesses["biases"]


def _calibrated_discriminant(
    points: Tensor, labels: Tensor, classes: int, generator: torch.Generator
) -> tuple[Tensor, Tensor, Tensor]:
    """Shrinkage LDA at its cross-validated temperature: a slope, a bias with no class prior, and the class means."""
    centre = points.mean(dim=0)
    points, members = points - centre, one_hot(labels, classes).float()

    def totals(rows: Tensor | slice) -> list[Tensor]:
        return [members[rows].sum(dim=0)[:, None], members[rows].T @ points[rows], points[rows].T @ points[rows]]

    def solved(counts: Tensor, sums: Tensor, squares: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        means = sums / counts.clamp(min=1)
        spread = (squares - means.T @ sums) / counts.sum().clamp(min=1)
        ridge = SHRINKAGE * spread.diagonal().mean() + 1e-4 * points.square().mean() + 1e-12
        slope = torch.linalg.solve((1 - SHRINKAGE) * spread + ridge * torch.eye(len(spread)), means.T)
        return slope, -(means.T * slope).sum(dim=0) / 2, means

    whole, held_out = totals(slice(None)), torch.empty_like(members)
    for rows in torch.randperm(len(points), generator=generator).tensor_split(FOLDS):
        slope, bias, _ = solved(*(total - part for total, part in zip(whole, totals(rows), strict=True)))
        held_out[rows] = bias.addmm(points[rows], slope)
    (slope, bias, means), temperature = solved(*whole), fit_temperature(held_out, labels)
    return slope.contiguous() / temperature, (bias - centre @ slope) / temperature, means + centre


def _balancing(logits: Tensor, frequencies: Tensor, noise: float) -> Tensor:
    """The bias that moves the mean prediction to these frequencies, as far as it differs by more than `noise`."""
    mean = logits.softmax(dim=1).mean(dim=0)
    wanted = mean.lerp(frequencies, (1 - noise / (mean - frequencies).square().sum().clamp(min=1e-12)).clamp(min=0))
    bias = torch.zeros_like(logits[:1])
    for _ in range(20):  # Sinkhorn's iteration.
        bias += (wanted.clamp(min=1e-9) / (logits + bias).softmax(dim=1).mean(dim=0).clamp(min=1e-9)).log().clamp(-5, 5)
    return bias
