"""`auto` with an unlabelled target: from the witnesses to the target's accuracy, and to each sample's confidence."""

from typing import Any

import torch
from torch import Tensor

from shiftcal.calibrators.sampling import subsample
from shiftcal.calibrators.shift import unexplained_shift
from shiftcal.calibrators.top_label import with_confidence
from shiftcal.calibrators.views import masked, support
from shiftcal.calibrators.witnesses import MOST_HEARD, fit_witnesses, opinions
from shiftcal.outputs import Outputs

# development/fit.py fits these. The first are for the four means of `fit_witnesses`, the second for `trust`.
ACCURACY_WEIGHTS = (0.99, 0.21, 0.34, 0.48)
CONFIDENCE_WEIGHTS = (0.25, 0.27, 0.31, 1.02)
QUIET, LOUD = 2.0, 4.0  # Sigmas of shift, from which the witnesses begin to count, and count in full.
LEAST_SAMPLES = 20
FLOOR, HEADROOM = 0.05, 0.2  # They keep `merit` finite at chance and at 1, where a small sample often lands.

Verdict = dict[str, Any]


def fit_verdict(
    source: Outputs, familiar: list[Outputs], target: Outputs, temperature: float, generator: torch.Generator
) -> tuple[Verdict | None, dict[str, float]]:
    """None if the target is the source, or a `familiar` domain, but for frequencies and noise. Also, what was found."""
    from scipy.optimize import brentq

    if len(target) < LEAST_SAMPLES or len(source) < max(LEAST_SAMPLES, 2 * len(source.labels.unique())):
        return None, {"too_few_samples_to_adapt": True}
    known = [source, *(domain for domain in familiar if len(domain) >= 5 * LEAST_SAMPLES)]
    shift = min((unexplained_shift(domain, target, generator) for domain in known), key=lambda shift: shift.sigmas)
    weight = min(max((shift.sigmas - QUIET) / (LOUD - QUIET), 0), 1)
    found = {"shift_sigmas": shift.sigmas, "shift_size": shift.size, "witness_weight": weight}
    if not weight:
        return None, found

    target, chance = subsample(target, MOST_HEARD, generator), 1 / source.num_classes
    witnesses, at_home, means = fit_witnesses(source, target, temperature, shift, generator)
    accuracy = float(estimated_accuracy(at_home, means, chance, torch.tensor(ACCURACY_WEIGHTS)))
    heard = opinions(witnesses, target)
    slopes = trust(means.double(), chance, torch.tensor(CONFIDENCE_WEIGHTS, dtype=torch.float64))
    evidence = slopes @ log_odds(heard, target)
    offset = brentq(lambda offset: float((evidence + offset).sigmoid().mean()) - accuracy, -40, 40)
    found["estimated_accuracy"] = weight * accuracy + (1 - weight) * float(support(heard[0], target).mean())
    return {"witnesses": witnesses, "slopes": slopes, "offset": offset, "weight": weight}, found


def judged(verdict: Verdict, batch: Outputs) -> Tensor:
    """Log-probabilities that keep the model's top class."""
    heard = opinions(verdict["witnesses"], batch)
    others = masked((torch.stack(heard).mean(dim=0) + 1e-30).log(), batch.logits)
    others = others.scatter(1, batch.logits.argmax(dim=1, keepdim=True), 1.0)
    adapted = with_confidence(others, (verdict["slopes"] @ log_odds(heard, batch) + verdict["offset"]).sigmoid())
    return heard[0].double().lerp(adapted.exp(), verdict["weight"]).log()


def merit(share: Tensor, chance: Tensor | float) -> Tensor:
    """About the log-odds of what is above chance."""
    above = ((share - chance) / (1 - chance)).clamp(0, 1)
    return ((above + FLOOR) / (1 - above + HEADROOM)).log()


def estimated_accuracy(at_home: Tensor, means: Tensor, chance: Tensor | float, weights: Tensor) -> Tensor:
    """The source's accuracy, moved in merit as far as the witnesses' means are. If they stay, so does it."""
    before, after = merit(means, chance)
    above = (merit(at_home, chance) + weights @ (after - before)).sigmoid() * (1 + FLOOR + HEADROOM) - FLOOR
    return chance + (1 - chance) * above.clamp(0.002, 0.998)


def log_odds(heard: list[Tensor], batch: Outputs) -> Tensor:
    """3 × N, of the model's answers."""
    supports = torch.stack([support(probs, batch) for probs in heard]).double()
    return ((supports + 0.003) / (1.003 - supports)).log()


def trust(means: Tensor, chance: Tensor | float, weights: Tensor) -> Tensor:
    """The slope of each of the three `log_odds`. All flatten as the aligned answers are less borne out."""
    before, after = merit(means, chance)
    return (weights[:3] * (-weights[3] * (before - after)[2:].mean(dim=0).relu()[..., None]).exp()).movedim(-1, 0)
