"""What a study gives in place of tables when its target has no labels: calibrators and their predictions."""

import re

import numpy as np

from shiftcal.calibrators.base import load
from shiftcal.files import read_json, write_json
from shiftcal.report.spreadsheet import spreadsheet
from shiftcal.stages.fits import FILE, read_outputs
from shiftcal.stages.task import Task
from shiftcal.standalone.writing import prediction_table
from shiftcal.store.artefacts import FORMAT

PARTS = ("small", "large")


def make(task: Task) -> None:
    classes, lines = task.settings["inventory"]["classes"], ["The target has no labels, so there are no scores.", ""]
    (task.out / "predictions").mkdir()
    taken: set[str] = set()
    for index, row in enumerate(task.settings["rows"]):
        fitted, features = load(task.inputs[str(index)] / FILE), task.inputs[f"features/{index}"]
        probs = np.concatenate([fitted.predict_proba(read_outputs(features / part, labelled=False)) for part in PARTS])
        split, data = (task.inputs.get(f"{kind}/{row['target']}") for kind in ("split", "data"))
        order = np.concatenate([np.load(split / f"{p}.npy" if split else features / p / "rows.npy") for p in PARTS])
        table = prediction_table(probs[order.argsort()], classes)
        if data:
            table.insert(0, "file", [file["file"] for file in read_json(data / "files.json")])

        words = f"{row['target']}-{row['label']}-{row['backbone']}-from-{row['source']}-s{row['seed']}"
        name = re.sub(r"[^\w.+-]+", "_", words)[:120].lstrip(".-")
        name += f"-{index}" * (name.lower() in taken)
        taken.add(name.lower())
        (task.out / "predictions" / f"{name}.csv").write_text(spreadsheet(table), "utf-8", errors="replace")
        vars(fitted)["classes_"] = classes
        fitted.save(task.out / "calibrators" / f"{name}.safetensors")
        lines.append(f"mean confidence {100 * table['confidence'].mean():5.1f}%   {name}")
    (task.out / "summary.txt").write_text("\n".join([*lines, *task.settings["study"]["notes"], ""]), "utf-8")
    write_json(task.out / "data.json", {"format": FORMAT, "inventory": task.settings["inventory"]})
