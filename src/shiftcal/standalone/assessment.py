"""Scores of one set of probabilities, with how sure each is."""

from typing import Any

import numpy as np

from shiftcal.metrics import METRICS
from shiftcal.metrics.predictions import Predictions

SHOWN = ("ece", "error", "nll", "brier")
RESAMPLES = 200


def assess(predictions: Predictions, bins: int, seed: int = 0) -> dict[str, Any]:
    """Each metric with a 95% interval: ± 1.96 bootstrap standard errors.

    Percentiles are not used, because resampling inflates ECE and could leave the estimate outside its own interval.
    """

    def compute(name: str, rows: np.ndarray) -> np.ndarray:
        metric = METRICS[name]
        return metric.compute(predictions, rows, **{"bins": bins} if "bins" in metric.options else {})

    rng, samples = np.random.default_rng(seed), len(predictions)
    resampled: dict[str, list[np.ndarray]] = {name: [] for name in SHOWN}
    for chunk in np.array_split(range(RESAMPLES), min(RESAMPLES, 1 + RESAMPLES * samples // 2**22)):
        rows = rng.integers(samples, size=(len(chunk), samples))
        for name in SHOWN:
            resampled[name].append(compute(name, rows))
    result: dict[str, Any] = {"n": samples}
    for name in SHOWN:
        value, margin = compute(name, predictions.all_rows)[0], 1.96 * np.concatenate(resampled[name]).std(ddof=1)
        most = 1 if METRICS[name].per_cent else np.inf
        result[name] = {"value": value, "low": max(value - margin, 0), "high": min(value + margin, most)}
    return result | {"noise_floor": compute("noise_floor", predictions.all_rows)[0]}


def as_text(results: dict[str, dict[str, Any]]) -> str:
    def shown(name: str, score: dict[str, float]) -> str:
        scale, digits = (100, 2) if METRICS[name].per_cent else (1, 3)
        return "{:.{d}f} [{:.{d}f}, {:.{d}f}]".format(*(scale * value for value in score.values()), d=digits)

    titles = [METRICS[name].title + " %" * METRICS[name].per_cent for name in SHOWN]
    grid = [["", titles[0], "Noise floor %", *titles[1:]]]
    for label, result in results.items():
        ece, *others = (shown(name, result[name]) for name in SHOWN)
        grid.append([label, ece, f"{100 * result['noise_floor']:.2f}", *others])
    first, *widths = (max(map(len, column)) for column in zip(*grid, strict=True))
    lines = ["   ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in grid]
    legend = "In brackets, 95% intervals. The noise floor is the ECE that perfect calibration would score here."
    return "\n".join([*lines, "", legend])
