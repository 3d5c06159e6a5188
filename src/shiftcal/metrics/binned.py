"""Calibration errors that group the samples into bins."""

import numpy as np

from shiftcal.errors import InputError
from shiftcal.metrics.predictions import Predictions


def checked(bins: int) -> int:
    if not isinstance(bins, int | np.integer) or bins < 1:
        raise InputError(f"bins must be a whole number, at least 1, not {bins!r}.")
    return bins


def equal_width_bins(values: np.ndarray, bins: int) -> np.ndarray:
    """Bins closed on the right, with 0 in the first. Edges share the values' type, so 0.6 is on its edge."""
    return np.searchsorted((np.arange(1, checked(bins)) / bins).astype(values.dtype), values)


def bin_sums(index: np.ndarray, bins: int, weights: np.ndarray | None = None) -> np.ndarray:
    """D × bins totals from D × n bin numbers, in float64: every draw in one pass."""
    flat = (index + bins * np.arange(len(index))[:, None]).ravel()
    return np.bincount(flat, None if weights is None else weights.ravel(), len(index) * bins).reshape(-1, bins)


def diagram(chances: np.ndarray, happened: np.ndarray, bins: int) -> np.ndarray:
    """3 × bins: each equal-width bin's count, its total chance, and how often the event happened."""
    index = equal_width_bins(chances, bins)[None]
    return np.concatenate([bin_sums(index, bins, values) for values in (None, chances, happened)])


def ece(predictions: Predictions, rows: np.ndarray, bins: int = 15) -> np.ndarray:
    """Expected calibration error: Σ_bins n_b/N · |accuracy − confidence|, over equal-width bins."""
    index = equal_width_bins(predictions.confidence, bins)[rows]
    return np.abs(bin_sums(index, bins, predictions.residuals[rows])).sum(axis=1) / rows.shape[1]


def mce(predictions: Predictions, rows: np.ndarray, bins: int = 15) -> np.ndarray:
    """Maximum calibration error: the largest |accuracy − confidence| of any equal-width bin."""
    index = equal_width_bins(predictions.confidence, bins)[rows]
    gaps = np.abs(bin_sums(index, bins, predictions.residuals[rows]))
    return (gaps / bin_sums(index, bins).clip(min=1)).max(axis=1)


def equal_mass_ece(predictions: Predictions, rows: np.ndarray, bins: int = 15) -> np.ndarray:
    """ECE over bins that hold equally many samples. Equal confidences share a bin, so order does not matter."""
    ranks = np.stack([np.sort(draw).searchsorted(draw) for draw in predictions.confidence[rows]])
    index = ranks * checked(bins) // rows.shape[1]
    return np.abs(bin_sums(index, bins, predictions.residuals[rows])).sum(axis=1) / rows.shape[1]


def class_wise_ece(predictions: Predictions, rows: np.ndarray, bins: int = 15) -> np.ndarray:
    """The ECE of each class's probability against its frequency, averaged over the classes. At most 2/K."""
    classes = predictions.probs.shape[1]
    gaps = np.zeros((len(rows), classes * checked(bins)))
    for gap, draw in zip(gaps, rows, strict=True):
        for block in predictions.blocks(draw):
            probs = predictions.probs[block]
            cells = equal_width_bins(probs, bins) + bins * np.arange(classes)
            gap += np.bincount(cells.ravel(), probs.ravel(), len(gap))
            gap -= np.bincount(cells[np.arange(len(block)), predictions.labels[block]], minlength=len(gap))
    return np.abs(gaps).sum(axis=1) / (rows.shape[1] * classes)


def noise_floor(predictions: Predictions, rows: np.ndarray, bins: int = 15) -> np.ndarray:
    """The ECE that a perfectly calibrated model with these confidences would score on this many samples."""
    return floor_of(predictions.confidence[rows], bins)


def floor_of(confidence: np.ndarray, bins: int) -> np.ndarray:
    """The noise floor of each line of D × n confidences.

    Each bin's count of right answers is taken as binomial, whose mean absolute deviation de Moivre gave in
    closed form, and is rescaled to the variance that the bin's own confidences imply.
    """
    from scipy.special import gammaln, xlog1py, xlogy

    index, confidence = equal_width_bins(confidence, bins), confidence.astype(np.float64).clip(max=1)
    n = bin_sums(index, bins).clip(min=1)
    p = (bin_sums(index, bins, confidence) / n).clip(max=1)
    k = np.minimum(np.floor(n * p) + 1, n)
    log_choices = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    deviation = 2 * k * np.exp(log_choices + xlogy(k, p) + xlog1py(n - k + 1, -p))
    variance = bin_sums(index, bins, confidence * (1 - confidence))
    return (deviation * np.sqrt(variance / (n * p * (1 - p)).clip(min=1e-300))).sum(axis=1) / index.shape[1]
