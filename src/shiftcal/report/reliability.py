"""Reliability diagrams."""

import math
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from shiftcal.metrics import binned
from shiftcal.metrics.predictions import Predictions


def reliability_diagrams(panels: dict[str, Predictions], bins: int, title: str, file_format: str = "png") -> bytes:
    """A panel for each method: accuracy against confidence in each bin, over the share of samples there."""
    columns = min(len(panels), 4)
    rows = math.ceil(len(panels) / columns)
    figure = Figure((max(3.3 * columns, 5), 3.5 * rows + 0.9), layout="constrained")
    figure.suptitle(title, fontsize="medium", parse_math=False, wrap=True)
    for place, (name, predictions) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, place)
        axes.set_title(f"{name}\n{top_label(axes, predictions, bins)}", fontsize="medium", parse_math=False)
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False, fontsize="small"
    )
    figure.savefig(image := BytesIO(), format=file_format, dpi=130)
    return image.getvalue()


def top_label(axes: Any, predictions: Predictions, bins: int) -> str:
    """Draw one panel, and return its score."""
    counts, confidence, right = binned.diagram(predictions.confidence, predictions.correct, bins)
    n = counts[counts > 0]
    shares = counts / counts.sum()
    axes.bar((np.arange(bins) + 0.5) / bins, shares, 0.92 / bins, color="0.85", label="share of samples")
    axes.plot([0, 1], [0, 1], "--", color="0.4", linewidth=1, label="calibrated")
    accuracy, (low, high) = right[counts > 0] / n, _wilson(right[counts > 0], n)
    errors = np.abs([accuracy - low, high - accuracy])
    axes.errorbar(confidence[counts > 0] / n, accuracy, errors, fmt="o", markersize=4, label="accuracy, 95% interval")
    axes.set(xlim=(0, 1.02), ylim=(0, 1.02), xlabel="confidence", aspect="equal")
    axes.spines[["top", "right"]].set_visible(False)
    return f"ECE {100 * binned.ece(predictions, predictions.all_rows, bins)[0]:.2f}%"


def _wilson(right: np.ndarray, n: np.ndarray, z: float = 1.96) -> tuple[np.ndarray, np.ndarray]:
    centre, margin = right + z**2 / 2, z * np.sqrt(right * (n - right) / n + z**2 / 4)
    return (centre - margin) / (n + z**2), (centre + margin) / (n + z**2)
