"""Probabilities with their labels, checked once and shared by every metric."""

from functools import cached_property
from typing import Any

import numpy as np

from shiftcal.arrays import as_labels, as_matrix
from shiftcal.errors import InputError

SUM_TOLERANCE = 0.01  # Half-precision probabilities, or ones rounded for a spreadsheet, miss 1 by this much.


class Predictions:
    """What a metric reads. A metric takes this and `rows`, a D × n array of row numbers, and gives D scores."""

    def __init__(self, probs: Any, labels: Any) -> None:
        self.probs = as_matrix(probs, "probabilities", least_columns=2)
        self.labels = as_labels(labels, *self.probs.shape)
        sums = np.einsum("nk->n", self.probs)
        if not (np.abs(sums - 1).max() <= SUM_TOLERANCE and self.probs.min() >= 0):
            row = int((~(np.abs(sums - 1) <= SUM_TOLERANCE) | (self.probs < 0).any(axis=1)).argmax())
            raise InputError(
                f"probabilities must be non-negative and sum to 1, but row {row} sums to {sums[row]:.4g} "
                f"and its least is {self.probs[row].min():.4g}. If these are logits, apply softmax first."
            )

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def all_rows(self) -> np.ndarray:
        return np.arange(len(self))[None]

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.probs.argmax(axis=1)

    @cached_property
    def confidence(self) -> np.ndarray:
        return self.probability_of(self.predicted)

    @cached_property
    def correct(self) -> np.ndarray:
        return self.predicted == self.labels

    @cached_property
    def residuals(self) -> np.ndarray:
        return self.correct - self.confidence.astype(np.float64)

    def blocks(self, rows: np.ndarray) -> list[np.ndarray]:
        """The row numbers in pieces, each with few enough probabilities to stay in the cache."""
        return np.array_split(rows, min(len(rows), 1 + len(rows) * self.probs.shape[1] // 2**18))

    def probability_of(self, classes: np.ndarray) -> np.ndarray:
        return self.probs[np.arange(len(self)), classes]


def draw_rows(samples: int, draws: int = 20, size: int = 500, seed: int = 0) -> np.ndarray:
    """Seeded draws without replacement. A set of `size` or fewer is one draw of all its samples."""
    if samples <= size:
        return np.arange(samples)[None]
    rng = np.random.default_rng(seed)
    return np.stack([rng.choice(samples, size, replace=False) for _ in range(draws)])
