"""The tidy scores that every table is made from."""

from typing import Any

import numpy as np
import pandas as pd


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
        }
        for row, result in zip(rows, results, strict=True)
        for group, scored in result.items()
        for metric, score in scored["metrics"].items()
    )


def headline_metrics(scores: pd.DataFrame) -> dict[str, Any]:
    """Each method's whole-split averages over the targets, nested for `dvc metrics`."""
    levels = ["protocol", "backbone", "label", "evaluated_on", "metric"]
    averages = scores.groupby([*levels, "target"], sort=False)["full"].mean().groupby(levels, sort=False).mean()
    tree: dict[str, Any] = {}
    for (protocol, backbone, label, group, metric), value in averages.items():
        leaf = tree.setdefault(protocol, {}).setdefault(backbone, {}).setdefault(label, {})
        leaf[metric if group == "target" else f"{metric}_on_{group}"] = round(value, 6)
    return tree
