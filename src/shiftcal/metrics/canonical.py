"""Calibration errors of the whole probability vector. They share the losses' code, so they import torch."""

import numpy as np

from shiftcal.metrics.binned import checked
from shiftcal.metrics.predictions import Predictions, draw_rows

KDE_SAMPLES = 5000  # The kernel compares every pair.


def canonical_ece(predictions: Predictions, rows: np.ndarray, bins: int = 15) -> np.ndarray:
    """Each sample goes to the nearest of ECL's anchors; the bins' ‖mean S − label frequencies‖₂ are averaged."""
    import torch

    from shiftcal.losses.ecl import simplex_anchors

    anchors = simplex_anchors(predictions.probs.shape[1], checked(bins))
    gaps, scores = torch.empty(anchors.shape, dtype=torch.float64), []
    for draw in rows:
        gaps.zero_()
        for block in predictions.blocks(draw):
            probs, labels = torch.from_numpy(predictions.probs[block]), torch.from_numpy(predictions.labels[block])
            nearest = (anchors.square().sum(dim=1) - 2 * probs.float() @ anchors.T).argmin(dim=1)
            gaps.index_add_(0, nearest, probs.double())
            gaps.index_put_((nearest, labels), gaps.new_tensor(-1), accumulate=True)
        scores.append(float(gaps.norm(dim=1).sum()) / len(draw))
    return np.array(scores)


def kde_ece(predictions: Predictions, rows: np.ndarray, bandwidth: float = 0.02) -> np.ndarray:
    """Mean L1 distance to a leave-one-out Dirichlet-kernel estimate of E[label | S], on at most 5,000 samples.

    The value depends on the bandwidth, so compare methods at one bandwidth only.
    """
    import torch

    from shiftcal.losses.kde import kde_ece as estimate

    scores = []
    for draw in rows[:, draw_rows(rows.shape[1], draws=1, size=KDE_SAMPLES)[0]]:
        probs, labels = torch.from_numpy(predictions.probs[draw]), torch.from_numpy(predictions.labels[draw])
        scores.append(float(estimate(probs.double().log(), labels, bandwidth)))
    return np.array(scores)
