"""The tidy scores that every table is made from."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

from shiftcal.files import read_json
from shiftcal.report.spreadsheet import read_spreadsheet

NAMES = ["protocol", "backbone", "objective", "source", "calibration", "target", "evaluated_on", "method", "label"]


def tidy_scores(rows: list[dict[str, Any]], results: list[dict[str, Any]]) -> pd.DataFrame:
    """A line for each row of the plan, evaluated set and metric. Scores are fractions, not per cent."""
    return pd.DataFrame(
        {
            **{name: value for name, value in row.items() if name not in ("method", "label", "oracle")},
            "evaluated_on": group,
            **{name: row[name] for name in ("method", "label", "oracle")},
            "metric": metric,
            "mean": np.mean(score["draws"]),
            "std": np.std(score["draws"], ddof=1) if len(score["draws"]) > 1 else np.nan,
            "full": score["full"],
            "n": scored["n"],
            "draws": len(score["draws"]),
            "draw_size": scored["draw_size"],
            "left_out": scored["left_out"],
            "row": index,
        }
        for index, (row, result) in enumerate(zip(rows, results, strict=True))
        for group, scored in result.items()
        for metric, score in scored["metrics"].items()
    )


def tidy_diagnostics(rows: list[dict[str, Any]], diagnostics: list[dict[str, float]]) -> pd.DataFrame:
    """A line for each thing that each fit reports. True is 1."""
    lines = [
        [*row.values(), name, float(value), index]
        for index, (row, own) in enumerate(zip(rows, diagnostics, strict=True))
        for name, value in own.items()
        if not name.startswith("cv_error")  # One for each candidate: MLflow has them.
    ]
    return pd.DataFrame(lines, columns=[*rows[0], "diagnostic", "value", "row"])


def read_scores(path: Path) -> pd.DataFrame:
    """scores.csv or diagnostics.csv."""
    return read_spreadsheet(path, NAMES)


def read_samples(folder: Path) -> tuple[dict[str, np.ndarray], int]:
    """What a scores artefact keeps of each target image, and the size of the part that they are from."""
    arrays, scored = load_file(folder / "samples.safetensors"), read_json(folder / "scores.json")["target"]
    own = {name.removeprefix("target."): array for name, array in arrays.items() if name.startswith("target.")}
    return own, scored["n"] + scored["left_out"]


def headline_metrics(scores: pd.DataFrame, groups: dict[str, str]) -> str:
    """Each method's whole-split averages over the targets, as nested JSON for `dvc metrics`."""
    scores = scores.assign(target=scores["target"].map(lambda target: groups.get(target, target)))
    levels = ["protocol", "backbone", "label", "evaluated_on", "metric"]
    averages = scores.groupby([*levels, "target"], sort=False)["full"].mean().groupby(levels, sort=False).mean()
    tree: dict[str, Any] = {}
    for (protocol, backbone, label, group, metric), value in averages.items():
        leaf = tree.setdefault(protocol, {}).setdefault(backbone, {}).setdefault(label, {})
        leaf[metric if group == "target" else f"{metric}_on_{group}"] = round(value, 6)
    return json.dumps(tree, indent=1) + "\n"
