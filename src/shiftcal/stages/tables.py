"""A study's scores.csv and everything that is made from it."""

from shiftcal.files import read_json, write_json
from shiftcal.report import render
from shiftcal.report.pivot import make_table
from shiftcal.report.scores import headline_metrics, tidy_scores
from shiftcal.report.spreadsheet import spreadsheet
from shiftcal.stages.task import Task
from shiftcal.store.artefacts import FORMAT


def make(task: Task) -> None:
    settings, out = task.settings, task.out
    results = [read_json(task.inputs[str(index)] / "scores.json") for index in range(len(settings["rows"]))]
    scores = tidy_scores(settings["rows"], results)
    (out / "scores.csv").write_text(spreadsheet(scores), "utf-8")
    write_json(out / "metrics.json", headline_metrics(scores))
    write_json(out / "data.json", {"format": FORMAT, "inventory": settings["inventory"]})

    tables = {spec["name"]: make_table(scores, spec, settings["notes"]) for spec in settings["tables"]}
    (out / "tables").mkdir()
    for name, table in tables.items():
        for suffix, write in (("csv", render.csv), ("md", render.markdown), ("tex", render.latex)):
            (out / "tables" / f"{name}.{suffix}").write_text(write(table), "utf-8")
    (out / "README.md").write_text(render.page(settings["study"], settings["notes"], tables.values()), "utf-8")
    (out / "summary.txt").write_text(render.text(next(iter(tables.values()))), "utf-8")
