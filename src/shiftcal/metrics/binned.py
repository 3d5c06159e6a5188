"""Calibration errors that group the samples into bins."""

import numpy as np

from shiftcal.errors import InputError
from shiftcal.metrics.predictions import Predictions


def equal_width_bins(values: np.ndarray, bins: int) -> np.ndarray:
    """Bins closed on the right, with 0 in the first. Edges share the values' type, so 0.6 is on its edge."""
    if bins < 1:
        raise InputError(f"bins must be at least 1, not {bins}.")
    return np.searchsorted((np.arange(1, bins) / bins).astype(values.dtype), values)


def bin_sums(index: np.ndarray, bins: int, weights: np.ndarray | None = None) -> np.ndarray:
    """D × bins totals from D × n bin numbers, in float64: every draw in one pass."""
    flat = (index + bins * np.arange(len(index))[:, None]).ravel()
    return np.bincount(flat, None if weights is None else weights.ravel(), len(index) * bins).reshape(-1, bins)


def ece(predictions: Predictions, rows: np.ndarray, bins: int = 15) -> np.ndarray:
    """Expected calibration error: Σ_bins n_b/N · |accuracy − confidence|, over equal-width bins."""
    index = equal_width_bins(predictions.confidence, bins)[rows]
    residuals = predictions.correct - predictions.confidence.astype(np.float64)
    return np.abs(bin_sums(index, bins, residuals[rows])).sum(axis=1) / rows.shape[1]
