"""Metrics that are a mean over the samples."""

import numpy as np

from shiftcal.metrics.predictions import Predictions


def error(predictions: Predictions, rows: np.ndarray) -> np.ndarray:
    """The share of wrong predictions."""
    return (~predictions.correct)[rows].mean(axis=1)


def nll(predictions: Predictions, rows: np.ndarray) -> np.ndarray:
    """Mean −log p(label), in nats. A probability that underflowed to 0 counts as its type's least."""
    truth = predictions.probability_of(predictions.labels)
    truth = np.maximum(truth, np.finfo(truth.dtype).smallest_subnormal)
    return -np.log(truth, dtype=np.float64)[rows].mean(axis=1)


def brier(predictions: Predictions, rows: np.ndarray) -> np.ndarray:
    """Mean squared distance to the one-hot label, summed over the classes."""
    squares = np.einsum("nk,nk->n", predictions.probs, predictions.probs, dtype=np.float64)
    return (squares - 2 * predictions.probability_of(predictions.labels) + 1)[rows].mean(axis=1)
