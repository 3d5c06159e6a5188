"""From tidy scores to a table's cells, by the CaliGen paper's rules."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shiftcal.metrics import METRICS

AVERAGE = "Average"
# Scores that differ in these are never averaged together: unless on an axis, each value gets its own block.
APART = ["protocol", "backbone", "evaluated_on", "label"]
CASE = ["protocol", "backbone", "seed", "source", "calibration", "target", "evaluated_on"]


@dataclass
class Cell:
    mean: float
    std: float  # NaN where there is only one value.
    count: int
    best: bool = False


@dataclass
class Block:
    caption: str
    corner: str
    columns: list[str]
    rows: list[tuple[str, list[Cell | None]]]


@dataclass
class Table:
    title: str
    digits: int
    blocks: list[Block]
    legend: list[str]
    notes: list[str]


def make_table(scores: pd.DataFrame, spec: dict[str, Any], notes: list[str]) -> Table:
    metric, rows, columns = spec["metric"], spec["rows"], spec["columns"]
    title, digits, frame = _values(scores, metric, "mean" if spec["over"] == "draws" else "full")
    for column, values in spec["where"].items():
        frame = frame[frame[column].astype(str).isin(values)]
    small = (frame["draw_size"] == frame["n"]) & (spec["over"] == "draws")
    marks = {
        "label": dict.fromkeys(frame.loc[frame["oracle"], "label"], " †"),
        "target": dict.fromkeys(frame.loc[small, "target"], " ‡"),
    }

    def shown(column: str, value: Any) -> str:
        return f"{value}{marks.get(column, {}).get(value, '')}"

    apart = [column for column in APART if column not in (rows, columns)]
    blocks = []
    for key, part in frame.groupby(apart, sort=False):
        names = sorted(part[columns].unique()) if columns in ("target", "source") else list(part[columns].unique())
        averaged = columns not in APART and len(names) > 1
        lines = {name: _line(line, columns, names, averaged) for name, line in part.groupby(rows, sort=False)}
        if rows == "label" and metric != "noise_floor":
            rivals = [cells for name, cells in lines.items() if name not in marks["label"]]
            _mark_best(rivals, digits, highest=metric not in METRICS)
        caption = [f"on the {v}" if c == "evaluated_on" else shown(c, v) for c, v in zip(apart, key, strict=True)]
        header = [shown(columns, name) for name in names] + [AVERAGE] * averaged
        corner = "method" if rows == "label" else rows
        blocks.append(Block(", ".join(caption), corner, header, [(shown(rows, n), c) for n, c in lines.items()]))

    drawn = frame[~small]
    over = "on the whole split" if spec["over"] == "full" or drawn.empty else None
    over = over or f"mean of {drawn['draws'].max()} draws of {drawn['draw_size'].max()}"
    return Table(f"{title}, {over}", digits, blocks, _legend(frame, metric, marks), notes)


def _values(scores: pd.DataFrame, metric: str, column: str) -> tuple[str, int, pd.DataFrame]:
    """A title, the digits to print, and the scores with each one's `value` (over a `scale`, for a ratio)."""

    def reference(frame: pd.DataFrame, label: str) -> np.ndarray:
        return frame[CASE].merge(frame[frame["label"] == label], on=CASE, how="left")[column].to_numpy()

    if metric == "accuracy_change":
        frame = scores[scores["metric"] == "error"]
        return (
            "Change in accuracy, points",
            2,
            frame.assign(value=100 * (reference(frame, "uncalibrated") - frame[column])),
        )
    if metric == "improvement_ratio":
        frame = scores[scores["metric"] == "ece"]
        source, oracle = reference(frame, "ts_source"), reference(frame, "ts_oracle")
        return "Improvement ratio", 2, frame.assign(value=source - frame[column], scale=source - oracle)
    frame, known = scores[scores["metric"] == metric], METRICS[metric]
    if known.per_cent:
        return f"{known.title} %", 2, frame.assign(value=100 * frame[column])
    return known.title, 3, frame.assign(value=frame[column])


def _line(frame: pd.DataFrame, columns: str, names: list, averaged: bool) -> list[Cell | None]:
    def cells_of(value: str) -> list[Cell | None]:
        groups = dict(list(frame.groupby(columns)[value]))
        cells = [Cell(g.mean(), g.std(), len(g)) if (g := groups.get(name)) is not None else None for name in names]
        return cells + [average(cells)] * averaged

    if "scale" not in frame:
        return cells_of("value")
    return [  # A ratio of averages, which has no deviation.
        Cell(top.mean / bottom.mean, np.nan, top.count) if top and bottom and bottom.mean else None
        for top, bottom in zip(cells_of("value"), cells_of("scale"), strict=True)
    ]


def average(cells: list[Cell | None]) -> Cell | None:
    """The mean of the cells, with the deviation within and between them. None if any is missing."""
    present = [cell for cell in cells if cell]
    if len(present) < len(cells):
        return None
    means, stds = np.array([[cell.mean, cell.std] for cell in present]).T
    spread = np.sqrt(np.mean(np.nan_to_num(stds) ** 2 + (means - means.mean()) ** 2))
    return Cell(float(means.mean()), float(spread), sum(cell.count for cell in present))


def _mark_best(lines: list[list[Cell | None]], digits: int, highest: bool) -> None:
    for column in zip(*lines, strict=True):
        printed = [(round(cell.mean, digits), cell) for cell in column if cell]
        values = {value for value, _ in printed}
        for value, cell in printed:
            cell.best = len(values) > 1 and value == (max(values) if highest else min(values))


def _legend(frame: pd.DataFrame, metric: str, marks: dict[str, dict]) -> list[str]:
    ratio = "(ECE of ts_source − ECE) / (ECE of ts_source − ECE of ts_oracle), on the averages."
    legend = [ratio if metric == "improvement_ratio" else "Mean ± standard deviation over combinations and seeds."]
    if marks["label"]:
        legend.append("† An oracle: it saw the evaluated target's labels.")
    if marks["target"]:
        legend.append("‡ Too small to draw from, so scored once on all its samples.")
    if left_out := frame["left_out"].max():
        legend.append(f"Up to {left_out} images of a target were left out, being copies of images in other domains.")
    return legend
