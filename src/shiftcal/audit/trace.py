"""One table cell, and all that made it. It needs only the published files; the store and MLflow add to it."""

import json
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from shiftcal.audit.differences import read_lineage
from shiftcal.errors import InputError, unknown
from shiftcal.files import read_json
from shiftcal.paths import STORE
from shiftcal.report import tracking
from shiftcal.report.lineage import behind
from shiftcal.report.render import printable
from shiftcal.study.tables import DERIVED

STAGES = ("fits", "mixtures", "features", "imports", "backbones", "weights", "splits", "data")

Runs = dict[tuple[str, str | None], str]  # MLflow's id for each artefact and label.


def trace(folder: Path, table: str | None, row: str | None, column: str | None, block: str | None) -> dict[str, Any]:
    record = read_lineage(folder)
    table = _pick("table", table or next(iter(record["tables"])), list(record["tables"]))
    blocks = {each["caption"]: each for each in record["tables"][table]["blocks"]}
    row = _pick("row", row, list(dict.fromkeys(name for each in blocks.values() for name in each["rows"])))
    chosen = blocks[_pick("block", block, [caption for caption, each in blocks.items() if row in each["rows"]])]
    column = _pick("column", column or ("Average" if "Average" in chosen["columns"] else None), chosen["columns"])
    if not (cell := chosen["rows"][row][chosen["columns"].index(column)]):
        raise InputError(f'the cell at "{row}" and "{column}" is empty.')
    value, rows = cell

    runs, stages = _mlflow_runs(folder.name), defaultdict(list)
    for artefact in behind(record, rows):
        described = {name: item for name, item in artefact.items() if name != "inputs"}
        described |= {"mlflow_run": runs[artefact["id"], None]} if (artefact["id"], None) in runs else {}
        stages[artefact["id"].partition("/")[0]].append(described)
    scores = {artefact["id"]: artefact for artefact in stages.pop("scores")}
    used = sorted({a["environment"] for own in (scores.values(), *stages.values()) for a in own if "environment" in a})
    metric = next(
        (t["metric"] for t in record["study"]["tables"] or [] if t["name"] == table), table.removesuffix("-full")
    )
    return {
        "cell": {"table": table, "title": record["tables"][table]["title"], "block": chosen["caption"]}
        | {"row": row, "column": column, "value": value},
        "notes": record["study"]["notes"],
        "evaluation": record["study"]["evaluation"],
        "combinations": [_combination(record, number, scores, metric, runs) for number in rows],
        "artefacts": {stage: stages[stage] for stage in STAGES if stage in stages},
        "environments": {number: record["environments"][number] for number in used},
    }


def as_text(traced: dict[str, Any]) -> str:
    cell, evaluation = traced["cell"], traced["evaluation"]
    lines = [
        f"{cell['row']}, {cell['column']}: {cell['value']:g}",
        f"{cell['title']}: {cell['block']}",
        *traced["notes"],
    ]
    lines += [
        "",
        f"Combinations, with {evaluation['draws']} draws of {evaluation['draw_size']} by seed {evaluation['seed']}",
    ]
    for each in traced["combinations"]:
        domains = "; ".join(
            f"{name} {each[name]}" for name in ("source", "calibration", "target", "seed") if each[name] != ""
        )
        lines += [f"  {each['label']}: {domains}", *_lines(each["scores"], "    ")]
        for group, score in each["values"].items():
            draws = " ".join(f"{value:.4f}" for value in score["draws"])
            lines += [f"      {group}: whole {score['full']:.4f}; draws {draws}"]
    for stage, artefacts in traced["artefacts"].items():
        lines += ["", stage.capitalize(), *(line for artefact in artefacts for line in _lines(artefact, "  "))]
    lines += ["", "Environments", *(f"  {number}: {_spelt(each)}" for number, each in traced["environments"].items())]
    return "\n".join(map(printable, lines))


def _pick(kind: str, wanted: str | None, names: list[str]) -> str:
    """The table's own marks need not be typed, and a block goes by any words that only it has."""
    plain = {name.removesuffix(" †").removesuffix(" ‡").casefold(): name for name in names}
    if wanted is None:
        matches = names
    elif wanted in names or wanted.casefold() in plain:
        matches = [wanted if wanted in names else plain[wanted.casefold()]]
    else:
        matches = [name for name in names if kind == "block" and wanted.casefold() in name.casefold()]
    if not matches:
        raise InputError(unknown(kind, wanted, names))
    if matches[1:]:
        raise InputError(f"name the {kind} with --{kind}. Choose from: {'; '.join(matches)}.")
    return matches[0]


def _combination(
    record: dict[str, Any], number: int, scores: dict[str, dict], metric: str, runs: Runs
) -> dict[str, Any]:
    row = dict(zip(record["row_columns"], record["rows"][number], strict=True))
    own = scores[record["artefacts"][row["scores"]]["id"]]
    own = own | ({"mlflow_run": run} if (run := runs.get((own["id"], row["label"]))) else {})
    metric = DERIVED[metric][0] if metric in DERIVED else metric
    scored = read_json(path) if (path := STORE / own["id"] / "scores.json").exists() else {}
    values = {
        f"{metric} on the {on}": each["metrics"][metric] for on, each in scored.items() if metric in each["metrics"]
    }
    return row | {"scores": own, "values": values}


def _mlflow_runs(study: str) -> Runs:
    if not tracking.has_store():
        return {}
    with tempfile.TemporaryDirectory() as scratch:
        return {
            (run.data.tags["artefact"], run.data.params.get("label")): run.info.run_id
            for run in tracking.logged_runs(study, Path(scratch)) or []
            if run.data.tags["current"] == "true"
        }


def _lines(artefact: dict[str, Any], indent: str) -> list[str]:
    facts = {name: value for name, value in artefact.items() if name not in ("id", "settings")}
    lines = [indent + artefact["id"], f"{indent}  {_spelt(facts)}"]
    return [*lines, f"{indent}  {_spelt(artefact['settings'])}"] if artefact.get("settings") else lines


def _spelt(facts: dict[str, Any]) -> str:
    return ", ".join(
        f"{name} {json.dumps(value, ensure_ascii=False)}".replace('"', "") for name, value in facts.items()
    )
