"""Metrics of probabilities against labels. Each is a fraction, except NLL and the Brier score.

Every function takes N × K probabilities (never logits) and N labels, as NumPy or torch.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np

from shiftcal.errors import InputError, unknown
from shiftcal.metrics import binned, canonical, scoring_rules
from shiftcal.metrics.predictions import Predictions, draw_rows

METRICS: dict[str, "Metric"] = {}


class Metric:
    """Call it with (probs, labels, **options) for a float."""

    def __init__(self, compute: Callable[..., np.ndarray], title: str, per_cent: bool = True) -> None:
        self.compute, self.title, self.per_cent = compute, title, per_cent
        self.options = list(signature(compute).parameters)[2:]
        self.__doc__ = compute.__doc__
        METRICS[compute.__name__] = self

    def __call__(self, probs: Any, labels: Any, *args: Any, **options: Any) -> float:
        predictions = Predictions(probs, labels)
        return float(self.compute(predictions, predictions.all_rows, *args, **options)[0])


ece = Metric(binned.ece, "ECE")
mce = Metric(binned.mce, "MCE")
equal_mass_ece = Metric(binned.equal_mass_ece, "Equal-mass ECE")
class_wise_ece = Metric(binned.class_wise_ece, "Class-wise ECE")
canonical_ece = Metric(canonical.canonical_ece, "Binned canonical ECE")
kde_ece = Metric(canonical.kde_ece, "KDE-ECE")
noise_floor = Metric(binned.noise_floor, "Noise floor of ECE")
error = Metric(scoring_rules.error, "Error")
nll = Metric(scoring_rules.nll, "NLL", per_cent=False)
brier = Metric(scoring_rules.brier, "Brier score", per_cent=False)

OPTIONS = {option for metric in METRICS.values() for option in metric.options}


def accuracy_change(probs: Any, uncalibrated: Any, labels: Any) -> float:
    """The accuracy of `probs` less that of the uncalibrated probabilities."""
    return error(uncalibrated, labels) - error(probs, labels)


def improvement_ratio(ece: float, source_ece: float, oracle_ece: float) -> float:
    """0 for a method as good as `ts_source`, 1 for one as good as `ts_oracle` (Gong et al. 2021). NaN if they tie."""
    return (source_ece - ece) / (source_ece - oracle_ece) if source_ece != oracle_ece else float("nan")


@dataclass(frozen=True)
class Score:
    draws: np.ndarray  # One score for each draw.
    full: float  # The score on all the samples.


def score(
    probs: Any,
    labels: Any,
    names: Iterable[str] = ("ece", "error", "nll", "brier"),
    *,
    draws: int = 20,
    draw_size: int = 500,
    seed: int = 0,
    **options: Any,
) -> dict[str, Score]:
    """Each named metric on seeded draws and on the whole set. An option goes to every metric that has it."""
    for option in options.keys() - OPTIONS:
        raise InputError(unknown("option", option, OPTIONS))
    predictions = Predictions(probs, labels)
    rows = draw_rows(len(predictions), draws, draw_size, seed)
    scores = {}
    for name in names:
        if name not in METRICS:
            raise InputError(unknown("metric", name, METRICS))
        metric = METRICS[name]
        own = {option: value for option, value in options.items() if option in metric.options}
        full = metric.compute(predictions, predictions.all_rows, **own)
        scores[name] = Score(metric.compute(predictions, rows, **own), float(full[0]))
    return scores
