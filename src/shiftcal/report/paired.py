"""Differences between methods, with intervals from a paired bootstrap of the target's images and of the seeds.

Draws from one split are not independent runs, nor are combinations that share a target. So every method and
combination gets the same resampled images, and an interval speaks of these domains, not of domains in general.
Arrays here have the observed value first, and then the replicates.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from shiftcal.metrics.binned import equal_width_bins, floor_of

REPLICATES = 500
COMBINATION = ("target", "source", "calibration")

Samples = dict[str, np.ndarray]  # Each evaluated image's `rows`, `confidence`, `correct` and `brier`.


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    @staticmethod
    def of(values: np.ndarray) -> "Estimate":
        """A 95% interval. Resampling inflates ECE, so the replicates give its width, and the observed its place."""
        low, high = np.percentile(values[1:], [2.5, 97.5]) - values[1:].mean() + values[0]
        return Estimate(float(values[0]), float(low), float(high))

    def text(self, scale: float = 100) -> str:
        return f"{scale * self.value:z.2f} (95% interval {scale * self.low:z.2f} to {scale * self.high:z.2f})"


@lru_cache(maxsize=2)
def counts(size: int) -> np.ndarray:
    """How often each of `size` things is in each replicate.

    They depend on the size alone, so targets made from the same pictures, as CIFAR-10-C's are, stay paired too.
    """
    rng, table = np.random.default_rng(0), np.ones((1 + REPLICATES, size), np.float32)
    for replicate in table[1:]:
        replicate[:] = np.bincount(rng.integers(size, size=size), minlength=size)
    return np.ascontiguousarray(table.T)


def resampled(samples: Samples, size: int, bins: int) -> dict[str, np.ndarray]:
    """`size` is that of the whole part, before any copies were left out."""
    rows, correct, confidence = samples["rows"], samples["correct"], samples["confidence"]
    lines = np.concatenate([equal_width_bins(confidence, bins), np.arange(bins, bins + 3).repeat(len(rows))])
    values = np.concatenate([correct - confidence, ~correct, samples["brier"], np.ones(len(rows))], dtype=np.float32)
    totals = csr_array((values, (lines, np.tile(rows, 4))), (bins + 3, size)) @ counts(size)
    *gaps, error, brier, _ = totals.astype(np.float64) / totals[-1].clip(min=1)
    floor = floor_of(confidence[None], bins).repeat(1 + REPLICATES)  # It is not resampled.
    return {"ece": np.abs(gaps).sum(axis=0), "error": error, "brier": brier, "noise_floor": floor}


class Contest:
    """All the methods on one backbone under one protocol. They share their combinations and seeds."""

    def __init__(self, rows: list[dict[str, Any]], scores: list[dict[str, np.ndarray]], groups: dict[str, str]) -> None:
        self.protocol, self.backbone = rows[0]["protocol"], rows[0]["backbone"]
        self.labels = list(dict.fromkeys(row["label"] for row in rows))
        self.oracles = {row["label"] for row in rows if row["oracle"]}
        self.seeds = list(dict.fromkeys(row["seed"] for row in rows))
        self.combinations = sorted({tuple(row[name] for name in COMBINATION) for row in rows})
        self.groups = [groups.get(target, target) for target, *_ in self.combinations]
        self._scores = {
            (row["label"], row["seed"], *(row[name] for name in COMBINATION)): score
            for row, score in zip(rows, scores, strict=True)
        }

    def by_combination(self, label: str, metric: str) -> np.ndarray:
        values = [[self._scores[label, seed, *each][metric] for seed in self.seeds] for each in self.combinations]
        return (np.array(values) * counts(len(self.seeds))).mean(axis=1)

    def mean(self, label: str, metric: str) -> np.ndarray:
        """Of the targets' means, as the tables' "Average" is."""
        weights = [1 / (self.groups.count(group) * len(set(self.groups))) for group in self.groups]
        return np.array(weights) @ self.by_combination(label, metric)

    def lead(self, better: str, worse: str, metric: str) -> Estimate:
        return Estimate.of(self.mean(worse, metric) - self.mean(better, metric))

    def wins(self, better: str, worse: str, metric: str) -> dict[str, tuple[int, int]]:
        """For each target, the combinations that `better` won, and how many there are."""
        won = self.by_combination(better, metric)[:, 0] < self.by_combination(worse, metric)[:, 0]
        own = {group: np.array(self.groups) == group for group in self.groups}
        return {group: (int(won[mask].sum()), int(mask.sum())) for group, mask in own.items()}

    def ranking(self) -> list[str]:
        """By mean ECE, with the oracles last."""
        return sorted(self.labels, key=lambda label: (label in self.oracles, self.mean(label, "ece")[0]))

    @cached_property
    def standings(self) -> list[dict[str, Any]]:
        """Each method's means, and how far it is behind the first."""
        lines, ranking = [], self.ranking()
        for label in ranking:
            line = {"protocol": self.protocol, "backbone": self.backbone, "label": label}
            line |= {"oracle": label in self.oracles, "against": ranking[0]}
            line["noise_floor"] = self.mean(label, "noise_floor")[0]
            for metric in ("ece", "brier", "error"):
                behind = self.lead(ranking[0], label, metric)
                line |= {metric: self.mean(label, metric)[0], f"{metric}_behind": behind.value}
                line |= {f"{metric}_behind_low": behind.low, f"{metric}_behind_high": behind.high}
            lines.append(line)
        return lines


def contests(
    rows: list[dict[str, Any]], read: Callable[[int], tuple[Samples, int]], bins: int, groups: dict[str, str]
) -> list[Contest]:
    by_target = sorted(range(len(rows)), key=lambda index: rows[index]["target"])  # So that `counts` is reused.
    scores = {index: resampled(*read(index), bins) for index in by_target}
    members: dict[tuple[str, str], list[int]] = {}
    for index, row in enumerate(rows):
        members.setdefault((row["protocol"], row["backbone"]), []).append(index)
    return [Contest([rows[i] for i in own], [scores[i] for i in own], groups) for own in members.values()]
