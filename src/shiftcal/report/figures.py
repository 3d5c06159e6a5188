"""The papers' figures: a sweep of one setting, and reliability diagrams for each class and on the simplex."""

from io import BytesIO
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from shiftcal.losses.ecl import simplex_anchors
from shiftcal.metrics import binned, canonical
from shiftcal.metrics.predictions import Predictions
from shiftcal.report.reliability import top_label

Panels = dict[str, dict[str, Predictions]]  # By target, then by method.
GREEK = {"rho": "ρ", "gamma": "γ", "tau": "τ"}
MOST_CLASSES = 10  # Each has its own line.
CORNERS = np.array([[0, 0], [1, 0], [0.5, 3**0.5 / 2]])


def sweep(values: pd.DataFrame, setting: str, notes: str) -> bytes:
    """From the columns `backbone`, `target`, `x`, `ECE` and `Error`."""
    backbones = list(values.groupby("backbone", sort=False))
    figure = Figure((9, 3.3 * len(backbones) + 0.9), layout="constrained")
    for (backbone, own), row in zip(backbones, figure.subplots(len(backbones), 2, squeeze=False), strict=True):
        for axes, metric in zip(row, ("ECE", "Error"), strict=True):
            means = 100 * own.pivot_table(metric, "x", "target")
            lines = axes.plot(means, marker=".", linewidth=1, alpha=0.7)
            lines += axes.plot(means.mean(axis=1), "o-", color="black")
            axes.set(xlabel=GREEK.get(setting, setting), ylabel=f"{metric} %, whole split")
            axes.set_title(backbone, fontsize="medium", parse_math=False)
            axes.spines[["top", "right"]].set_visible(False)
    legend = figure.legend(lines, [*means.columns, "Average"], loc="outside right center", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return _finished(figure, notes)


def diagrams(kind: str, panels: Panels, bins: int, notes: str) -> bytes:
    """A row for each target, and a column for each method."""
    columns = max(map(len, panels.values()))
    figure = Figure((max(3.1 * columns, 6), 3.7 * len(panels) + 0.8), layout="constrained")
    grid = figure.subplots(len(panels), columns, squeeze=False)
    for (target, methods), row in zip(panels.items(), grid, strict=True):
        for (label, predictions), axes in zip(methods.items(), row, strict=False):
            score = {"reliability": top_label, "class_wise": _class_wise, "simplex": _simplex}[kind](
                axes, predictions, bins
            )
            axes.set_title(f"{label} on {target}\n{score}", fontsize="medium", parse_math=False)
    if kind == "simplex":
        notes = f"Each arrow runs from a bin's mean prediction to its label frequencies; area shows its size. {notes}"
    else:
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    return _finished(figure, f"Pooled over combinations and seeds, so an image may count more than once. {notes}")


def _class_wise(axes: Any, predictions: Predictions, bins: int) -> str:
    axes.plot([0, 1], [0, 1], "--", color="0.4", linewidth=1)
    for label, probs in enumerate(predictions.probs.T[:MOST_CLASSES]):
        counts, mean, hits = binned.diagram(probs, predictions.labels == label, bins)
        axes.plot(*(total[counts > 0] / counts[counts > 0] for total in (mean, hits)), ".-", label=f"class {label}")
    axes.set(xlim=(0, 1.02), ylim=(0, 1.02), xlabel="probability", ylabel="frequency", aspect="equal")
    axes.spines[["top", "right"]].set_visible(False)
    return f"class-wise ECE {100 * binned.class_wise_ece(predictions, predictions.all_rows, bins)[0]:.2f}%"


def _simplex(axes: Any, predictions: Predictions, bins: int) -> str:
    anchors = simplex_anchors(3, bins).numpy()
    nearest = ((predictions.probs[:, None] - anchors) ** 2).sum(axis=2).argmin(axis=1)
    axes.fill(*CORNERS.T, color="0.95", edgecolor="0.6")
    for members in (nearest == anchor for anchor in np.unique(nearest)):
        start, end = (
            predictions.probs[members].mean(axis=0) @ CORNERS,
            CORNERS[predictions.labels[members]].mean(axis=0),
        )
        axes.scatter(*start, s=8 + 600 * members.mean(), color="C0", alpha=0.6, linewidths=0, clip_on=False)
        axes.annotate("", end, start, arrowprops={"arrowstyle": "->", "color": "C3", "shrinkA": 0, "shrinkB": 0})
    for label, corner in enumerate(CORNERS):
        axes.text(*(corner + 0.16 * (corner - CORNERS.mean(axis=0))), str(label), ha="center", va="center")
    axes.set(xlim=(-0.15, 1.15), ylim=(-0.12, 1.02), aspect="equal")
    axes.set_axis_off()
    return f"canonical ECE {100 * canonical.canonical_ece(predictions, predictions.all_rows, bins)[0]:.2f}%"


def _finished(figure: Figure, notes: str) -> bytes:
    figure.supxlabel(fill(notes, int(16 * figure.get_figwidth())), fontsize="small", parse_math=False)
    figure.savefig(image := BytesIO(), format="png", dpi=100)
    return image.getvalue()
