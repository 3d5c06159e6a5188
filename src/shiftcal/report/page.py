"""report.html: one file that works offline. Its template is page.html."""

from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, StrictUndefined

from shiftcal.claims.verdicts import Verdict
from shiftcal.report import sketches
from shiftcal.report.paired import REPLICATES, Contest, Samples
from shiftcal.report.pivot import Table
from shiftcal.report.render import figure_of


@dataclass
class Findings:
    contests: list[Contest]
    verdicts: list[Verdict]
    printed: pd.DataFrame
    read: Callable[[int], tuple[Samples, int]]  # A row's samples.


def report(
    settings: dict[str, Any],
    diagnostics: pd.DataFrame,
    tables: dict[str, Table],
    found: Findings,
    figures: dict[str, bytes],
    lineage: dict[str, Any],
) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"points": lambda share: f"{100 * share:z.2f}", "duration": _duration}
    return environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8")).render(
        study=settings["study"],
        contests=[_contest(contest, settings, found) for contest in found.contests],
        tables=tables,
        figure_of=figure_of,
        figures={name: b64encode(image).decode() for name, image in figures.items()},
        verdicts=found.verdicts,
        printed=found.printed.astype(object).where(found.printed.notna(), None).to_dict("records"),
        worries=sketches.worries(diagnostics),
        curves=sketches.curves(lineage),
        stages=sketches.stages(lineage),
        lineage=lineage,
        replicates=REPLICATES,
    )


def _contest(contest: Contest, settings: dict[str, Any], found: Findings) -> dict[str, Any]:
    standings = contest.standings
    first, *others = (line["label"] for line in standings)
    wins = {label: contest.wins(first, label, "ece") for label in others}
    values = {label: contest.by_combination(label, "ece")[:, 0] for label in contest.labels}
    rivals = [label for label in contest.labels if label not in contest.oracles] or contest.labels
    for line in standings:
        line["lost"] = sum(won for won, _ in wins.get(line["label"], {}).values())
    return {
        "title": f"{contest.protocol}, {contest.backbone}",
        "contest": contest,
        "standings": standings,
        "wins": wins,
        "values": values,
        "least": [min(column) for column in zip(*(values[label] for label in rivals), strict=True)],
        "reliability": sketches.reliability(
            contest, settings["rows"], found.read, settings["study"]["evaluation"]["bins"]
        ),
    }


def _duration(seconds: float) -> str:
    return (
        f"{seconds:.1f} s"
        if seconds < 90
        else f"{seconds / 60:.1f} min"
        if seconds < 5400
        else f"{seconds / 3600:.1f} h"
    )
