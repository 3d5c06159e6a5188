"""A study's scores.csv, and all that is published with it."""

import shutil
from typing import Any

import pandas as pd

from shiftcal.claims.printed import beside_printed
from shiftcal.claims.verdicts import verdicts
from shiftcal.files import read_json, write_json
from shiftcal.paths import STORE
from shiftcal.report import lineage, render
from shiftcal.report.page import Findings, report
from shiftcal.report.paired import contests
from shiftcal.report.pivot import Table, make_table
from shiftcal.report.scores import headline_metrics, read_samples, read_scores, tidy_diagnostics, tidy_scores
from shiftcal.report.spreadsheet import spreadsheet
from shiftcal.stages.task import Task
from shiftcal.store.artefacts import FORMAT


def make(task: Task) -> None:
    settings, out, rows = task.settings, task.out, task.settings["rows"]
    folders = [task.inputs[str(index)] for index in range(len(rows))]
    results = [read_json(folder / "scores.json") for folder in folders]
    tidy = {
        "scores.csv": tidy_scores(rows, results),
        "diagnostics.csv": tidy_diagnostics(rows, [read_json(folder / "diagnostics.json") for folder in folders]),
    }
    for name, frame in tidy.items():
        (out / name).write_text(spreadsheet(frame.drop(columns="row")), "utf-8")
    # Read back, so that anyone who has the two files gets the very same tables.
    scores, diagnostics = (read_scores(out / name).assign(row=frame["row"]) for name, frame in tidy.items())
    tables = make_tables(scores, diagnostics, settings)
    (out / "tables").mkdir()
    for name, text in table_files(scores, tables, settings).items():
        (out / name).write_text(text, "utf-8")
    write_json(out / "data.json", {"format": FORMAT, "inventory": settings["inventory"]})
    for name, folder in task.inputs.items():
        if name.startswith("figures/"):
            (out / "figures").mkdir(exist_ok=True)
            shutil.copy(folder / "figure.png", out / f"{name}.png")

    found = _findings(task, scores)
    files = {
        "standings.csv": pd.DataFrame(line for contest in found.contests for line in contest.standings),
        "claims.csv": pd.DataFrame(found.verdicts),
        "printed.csv": found.printed,
    }
    for name, frame in files.items():
        if len(frame):
            (out / name).write_text(spreadsheet(frame), "utf-8")
    record = lineage.lineage(
        settings, {n: path.relative_to(STORE).as_posix() for n, path in task.inputs.items()}, tables
    )
    write_json(out / lineage.FILE, record, indent=None)
    figures = {path.stem: path.read_bytes() for path in sorted(out.glob("figures/*"))}
    page = report(settings, diagnostics, tables, found, figures, record)
    (out / "report.html").write_text(page, "utf-8")


def make_tables(scores: pd.DataFrame, diagnostics: pd.DataFrame, settings: dict[str, Any]) -> dict[str, Table]:
    notes, groups = settings["study"]["notes"], settings["groups"]
    return {spec["name"]: make_table(scores, spec, notes, groups, diagnostics) for spec in settings["tables"]}


def table_files(scores: pd.DataFrame, tables: dict[str, Table], settings: dict[str, Any]) -> dict[str, str]:
    """The files that follow from scores.csv and diagnostics.csv alone."""
    study = settings["study"]
    formats = {"csv": render.csv, "md": render.markdown, "tex": render.latex}
    return {
        **{f"tables/{name}.{kind}": write(table) for name, table in tables.items() for kind, write in formats.items()},
        "README.md": render.page(study["name"], study["notes"], tables.values(), study["figures"]),
        "summary.txt": render.text(next(iter(tables.values()))),
        "metrics.json": headline_metrics(scores, settings["groups"]),
    }


def _findings(task: Task, scores: pd.DataFrame) -> Findings:
    settings, study = task.settings, task.settings["study"]
    evaluation, groups = study["evaluation"], settings["groups"]

    def read(index: int) -> tuple[dict, int]:
        return read_samples(task.inputs[str(index)])

    held = (
        contests(settings["rows"], read, evaluation["bins"], groups) if "target" in evaluation["evaluated_on"] else []
    )
    probes: dict[str, list[dict]] = {}
    for index, backbone in enumerate(settings["probes"]):
        probes.setdefault(backbone, []).append(read_json(task.inputs[f"probes/{index}"] / "probes.json"))
    printed = pd.DataFrame()
    if study["published"]:
        grouped = scores.assign(group=scores["target"].map(lambda target: groups.get(target, target)))
        spec = study["published"] | {"same_settings": settings["as_published"]}
        printed = beside_printed(spec, grouped, settings["entries"])
    return Findings(held, verdicts(held, settings["entries"], probes), printed, read)
