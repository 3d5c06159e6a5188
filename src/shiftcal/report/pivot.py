"""From tidy scores to a table's cells, by the CaliGen paper's rules."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from shiftcal.errors import InputError, unknown
from shiftcal.metrics import METRICS

AVERAGE = "Average"
DIAGNOSTIC = "diagnostics."
# Scores that differ in these are never averaged together: unless on an axis, each value gets its own block.
APART = ["protocol", "backbone", "evaluated_on", "label"]
CASE = ["protocol", "backbone", "seed", "source", "calibration", "target", "evaluated_on"]


@dataclass
class Cell:
    mean: float
    std: float  # NaN where there is only one value.
    count: int
    rows: list[int]  # Of the plan: the fits that it is made from, and any that they are compared with.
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


def make_table(
    scores: pd.DataFrame,
    spec: dict[str, Any],
    notes: list[str],
    groups: dict[str, str] | None = None,
    diagnostics: pd.DataFrame | None = None,
) -> Table:
    """Targets that `groups` gives one name share a cell."""
    metric, rows, columns, groups = spec["metric"], spec["rows"], spec["columns"], groups or {}
    over = "mean" if spec["over"] == "draws" else "full"

    def chosen(frame: pd.DataFrame) -> pd.DataFrame:
        for column, values in spec["where"].items():
            frame = frame[frame[column].astype(str).isin(values)]
        return frame.assign(target=frame["target"].map(lambda target: groups.get(target, target)))

    def ordered(frame: pd.DataFrame, column: str) -> list:
        """As `where` or the groups list them. Otherwise domains are sorted, and the rest keep the study's order."""
        found = sorted(frame[column].unique()) if column in ("target", "source") else list(frame[column].unique())
        listed = [*groups.values()] * (column == "target") + spec["where"].get(column, [])
        return sorted(found, key=lambda value: listed.index(str(value)) if str(value) in listed else len(listed))

    title, digits, frame = _values(scores, metric, over, diagnostics)
    if (frame := chosen(frame)).empty:
        raise InputError(f'no fit in the table "{spec["name"]}" reports {metric}. Change its metric, or its where.')
    small = (frame["draw_size"] == frame["n"]) & (over == "mean") & (not metric.startswith(DIAGNOSTIC))
    marks = {
        "label": dict.fromkeys(frame.loc[frame["oracle"], "label"], " †"),
        "target": dict.fromkeys(frame.loc[small, "target"], " ‡"),
    }

    def shown(names: list[str], values: tuple) -> str:
        pairs = zip(names, values, strict=True)
        return ", ".join(
            f"on the {v}" if c == "evaluated_on" else f"{v}{marks.get(c, {}).get(v, '')}" for c, v in pairs
        )

    apart, blocks = [column for column in APART if column not in (*rows, columns)], []
    changes = chosen(_values(scores, "accuracy_change", over)[2]) if spec["accuracy_change_of"] else None
    for key, part in frame.groupby(apart, sort=False) if apart else [((), frame)]:
        names, parts = ordered(part, columns), dict(list(part.groupby(rows, sort=False)))
        averaged = columns not in APART and len(names) > 1
        keys = (row for row in product(*(ordered(part, column) for column in rows)) if row in parts)
        lines = {row: _line(parts[row], columns, names, averaged) for row in keys}
        if metric != "noise_floor" and not metric.startswith(DIAGNOSTIC):
            _mark_best(lines, rows, columns, names, marks["label"], digits, highest=metric not in METRICS)
        header = [shown([columns], (name,)) for name in names] + [AVERAGE] * averaged
        if changes is not None:
            header.append("Δ accuracy")
            for row, cells in lines.items():
                own = changes[(changes[[*apart, *rows]] == [*key, *row]).all(axis=1)]
                cells += _line(own, "label", [spec["accuracy_change_of"]], averaged=False)
        corner = ", ".join(rows).replace("label", "method")
        blocks.append(Block(shown(apart, key), corner, header, [(shown(rows, n), c) for n, c in lines.items()]))

    if not metric.startswith(DIAGNOSTIC):
        drawn = frame[~small]
        whole = over == "full" or drawn.empty
        title += (
            ", on the whole split" if whole else f", mean of {drawn['draws'].max()} draws of {drawn['draw_size'].max()}"
        )
    legend = _legend(frame, metric, marks)
    legend += [f"Δ accuracy is that of {spec['accuracy_change_of']}, in points."] * (changes is not None)
    return Table(title, digits, blocks, legend, notes)


def _values(scores: pd.DataFrame, metric: str, column: str, diagnostics: Any = None) -> tuple[str, int, pd.DataFrame]:
    """A title, the digits to print, and the scores with each one's `value` (over a `scale`, for a ratio)."""

    def reference(frame: pd.DataFrame, method: str, column: str = column) -> np.ndarray:
        first = frame[frame["method"] == method].drop_duplicates(CASE)
        return frame[CASE].merge(first, on=CASE, how="left")[column].to_numpy()

    if metric.startswith(DIAGNOSTIC):
        name, keys = metric.removeprefix(DIAGNOSTIC), [*CASE[:-1], "label"]
        if name not in set(diagnostics["diagnostic"]):
            raise InputError(unknown("diagnostic", name, set(diagnostics["diagnostic"])))
        own = diagnostics.loc[diagnostics["diagnostic"] == name, [*keys, "value"]]
        return name, 2, scores.drop_duplicates([*CASE, "label"]).merge(own, on=keys)
    if metric == "accuracy_change":
        frame = scores[scores["metric"] == "error"]
        frame = frame.assign(beside=reference(frame, "uncalibrated", "row"))
        return (
            "Change in accuracy, points",
            2,
            frame.assign(value=100 * (reference(frame, "uncalibrated") - frame[column])),
        )
    if metric == "improvement_ratio":
        frame = scores[scores["metric"] == "ece"]
        source, oracle = reference(frame, "ts_source"), reference(frame, "ts_oracle")
        frame = frame.assign(
            beside=reference(frame, "ts_source", "row"), beside_too=reference(frame, "ts_oracle", "row")
        )
        return "Improvement ratio", 2, frame.assign(value=source - frame[column], scale=source - oracle)
    frame, known = scores[scores["metric"] == metric], METRICS[metric]
    if known.per_cent:
        return f"{known.title} %", 2, frame.assign(value=100 * frame[column])
    return known.title, 3, frame.assign(value=frame[column])


def _line(frame: pd.DataFrame, columns: str, names: list, averaged: bool) -> list[Cell | None]:
    def cells_of(value: str) -> list[Cell | None]:
        keys, values = frame[columns].to_numpy(), frame[value].to_numpy()
        rows = frame.filter(["row", "beside", "beside_too"]).to_numpy()
        cells = [_cell(values[keys == name], rows[keys == name]) for name in names]
        return cells + [average(cells)] * averaged

    if "scale" not in frame:
        return cells_of("value")
    return [  # A ratio of averages, which has no deviation.
        Cell(top.mean / bottom.mean, np.nan, top.count, top.rows) if top and bottom and bottom.mean else None
        for top, bottom in zip(cells_of("value"), cells_of("scale"), strict=True)
    ]


def _cell(values: np.ndarray, rows: np.ndarray) -> Cell | None:
    if not len(values):
        return None
    return Cell(
        float(values.mean()),
        float(values.std(ddof=1)) if values[1:].size else np.nan,
        len(values),
        list(dict.fromkeys(rows.T.ravel().tolist())),
    )


def average(cells: list[Cell | None]) -> Cell | None:
    """The mean of the cells, with the deviation within and between them. None if any is missing."""
    present = [cell for cell in cells if cell]
    if len(present) < len(cells):
        return None
    means, stds = np.array([[cell.mean, cell.std] for cell in present]).T
    rows = [row for cell in present for row in cell.rows]
    spread = np.sqrt(np.mean(np.nan_to_num(stds) ** 2 + (means - means.mean()) ** 2))
    return Cell(float(means.mean()), float(spread), sum(cell.count for cell in present), rows)


def _mark_best(
    lines: dict[tuple, list], rows: list[str], columns: str, names: list, oracles: dict, digits: int, highest: bool
) -> None:
    """Among the methods that are not oracles, whichever way they run."""
    rivals: list[Any] = []
    if columns == "label":
        rivals = [[c for name, c in zip(names, cells, strict=True) if name not in oracles] for cells in lines.values()]
    elif "label" in rows:
        tasks: dict[tuple, list] = {}  # Rows compete only if they differ by method or backbone alone.
        for row, cells in lines.items():
            if row[rows.index("label")] not in oracles:
                task = tuple(value for name, value in zip(rows, row, strict=True) if name not in ("label", "backbone"))
                tasks.setdefault(task, []).append(cells)
        rivals = [column for own in tasks.values() for column in zip(*own, strict=True)]
    for cells in rivals:
        printed = [(round(cell.mean, digits), cell) for cell in cells if cell]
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
