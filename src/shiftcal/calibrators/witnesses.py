"""`auto` with an unlabelled target: three witnesses say how likely each of the model's answers is."""

from typing import Any

import torch
from torch import Tensor

from shiftcal.calibrators.discriminant import fit_discriminant
from shiftcal.calibrators.sampling import subsample
from shiftcal.calibrators.shift import unexplained_shift
from shiftcal.calibrators.top_label import with_confidence
from shiftcal.calibrators.views import bearings, centre_of
from shiftcal.outputs import Outputs

QUIET, LOUD = 2.0, 4.0  # Sigmas of shift, from which the witnesses begin to count, and count in full.
POWER = 1.3  # The witnesses share some of the model's mistakes, so accuracy falls faster than their support.
FIRMNESS = 0.8
NEIGHBOURS = 5
MOST_SAMPLES, MOST_COMPARED = 10_000, 2000  # Of each domain: in all, and where each is compared with every other.
LEAST_SAMPLES = 20
CHUNK = 2048

Witnesses = dict[str, Any]


def fit_witnesses(
    source: Outputs, target: Outputs, temperature: float, generator: torch.Generator
) -> tuple[Witnesses | None, dict[str, float]]:
    """None if class frequencies and noise explain the target. Also, what was found."""
    if len(target) < LEAST_SAMPLES or len(source) < max(LEAST_SAMPLES, 2 * len(source.labels.unique())):
        return None, {"too_few_samples_to_adapt": True}
    known = subsample(source, max(MOST_COMPARED, 4 * source.num_classes), generator)
    unknown = subsample(target, MOST_COMPARED, generator)
    sigmas, size = unexplained_shift(known.features, known.labels, unknown.features)
    weight = min(max((sigmas - QUIET) / (LOUD - QUIET), 0), 1)
    found = {"shift_sigmas": sigmas, "shift_size": size, "witness_weight": weight}
    if not weight:
        return None, found

    source, target = (own[torch.randperm(len(own), generator=generator)[:MOST_SAMPLES]] for own in (source, target))
    reach = min(size, 1)
    home, centre = (centre_of(own, reach**3) for own in (source, target))  # Only a large shift casts much doubt.
    discriminant = fit_discriminant(source, home, generator)
    second = discriminant.bias.addmm(points := bearings(target, centre), discriminant.slope)
    biases = [_balancing(z, discriminant.frequencies, reach) for z in (target.logits / temperature, second)]
    witnesses: Witnesses = {"weight": weight, "temperature": temperature, "model_bias": biases[0]}
    witnesses |= {"centre": centre, "slope": discriminant.slope, "bias": discriminant.bias + biases[1]}

    # The same hearing in both domains, with equally large crowds, so that only the shift differs.
    crowd = min(len(source), len(target), MOST_COMPARED)
    _, before = _hearing(bearings(source, home), discriminant.held_out.softmax(dim=1), crowd)
    witnesses["crowd"], after = _hearing(points, (second + biases[1]).softmax(dim=1), crowd)
    kept = (_support(after, target).mean(dim=1) / _support(before, source).mean(dim=1).clamp(min=1e-9)).prod().sqrt()
    accuracy = float((source.logits.argmax(dim=1) == source.labels).double().mean() * kept**POWER)
    accuracy = min(max(accuracy, 1.001 / source.num_classes), 0.999)
    witnesses["offset"] = _offset(
        _log_odds(_pooled(witnesses, target, after), target), accuracy, 1 / source.num_classes
    )
    unadapted = float(_support((target.logits / temperature).softmax(dim=1), target).mean())
    return witnesses, found | {"estimated_accuracy": weight * accuracy + (1 - weight) * unadapted}


def witnessed(witnesses: Witnesses, batch: Outputs) -> Tensor:
    """Log-probabilities that keep the model's top class."""
    # In float32, rounding that depends on the batch would now and then pick another neighbour.
    points, crowd = bearings(batch, witnesses["centre"].double()), witnesses["crowd"]
    second = witnesses["bias"].addmm(points.float(), witnesses["slope"]).softmax(dim=1)
    probs = _pooled(witnesses, batch, torch.stack([second, _hearsay(crowd, points @ crowd["points"].double().T)]))
    others = probs.clamp(min=1e-30).log().scatter(1, batch.logits.argmax(dim=1, keepdim=True), 1.0)
    adapted = with_confidence(others, (_log_odds(probs, batch) + witnesses["offset"]).sigmoid()).exp()
    plain = (batch.logits.double() / witnesses["temperature"]).softmax(dim=1)
    return plain.lerp(adapted, witnesses["weight"]).log()


def _balancing(logits: Tensor, frequencies: Tensor, reach: float) -> Tensor:
    """Class biases, of at most `reach`, that draw the mean prediction toward these frequencies.

    They move doubtful predictions, which a shift piles up in a few classes, not the sure ones of new frequencies.
    """
    bias, one_sample = torch.zeros_like(frequencies), 1 / len(logits)
    for _ in range(15):  # Sinkhorn's iteration, drawn toward zero as in unbalanced transport (Chizat et al. 2018).
        shortage = (frequencies + one_sample) / ((logits + bias).softmax(dim=1).mean(dim=0) + one_sample)
        bias = (FIRMNESS * (bias + shortage.log())).clamp(-reach, reach)
    return bias


def _hearing(points: Tensor, opinions: Tensor, size: int) -> tuple[dict[str, Tensor], Tensor]:
    """The first `size` samples as a crowd, and 2 × N × K opinions: of each sample, and of its neighbours there."""
    crowd, heard = {"points": points[:size].clone(), "opinions": opinions[:size].clone()}, []
    for start in range(0, len(points), CHUNK):
        likeness = points[start : start + CHUNK] @ crowd["points"].T
        likeness.diagonal(start).fill_(-2)  # No sample is its own neighbour.
        heard.append(_hearsay(crowd, likeness))
    return crowd, torch.stack([opinions, torch.cat(heard)])


def _hearsay(crowd: dict[str, Tensor], likeness: Tensor) -> Tensor:
    nearest = likeness.topk(NEIGHBOURS).indices
    return crowd["opinions"][nearest].mean(dim=1)


def _pooled(witnesses: Witnesses, batch: Outputs, testimony: Tensor) -> Tensor:
    """The mean of the model's probabilities and the two others'."""
    own = (batch.logits / witnesses["temperature"] + witnesses["model_bias"]).softmax(dim=1)
    return (own + testimony.sum(dim=0)) / 3


def _support(probs: Tensor, batch: Outputs) -> Tensor:
    """From … × N × K probabilities, those of the model's answers."""
    return probs.gather(-1, batch.logits.argmax(dim=1, keepdim=True).expand(*probs.shape[:-1], 1))[..., 0].double()


def _log_odds(probs: Tensor, batch: Outputs) -> Tensor:
    support = _support(probs, batch)
    return ((support + 1e-3) / (1 - support + 1e-3)).log()


def _offset(log_odds: Tensor, accuracy: float, least: float) -> float:
    """What to add to each, for the mean confidence to be the accuracy. No confidence is below `least`."""
    from scipy.optimize import brentq

    return brentq(lambda offset: float((log_odds + offset).sigmoid().clamp(min=least).mean()) - accuracy, -40, 40)
