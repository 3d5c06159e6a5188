"""One figure of a study."""

from collections import defaultdict

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

from shiftcal.calibrators.base import load
from shiftcal.metrics.binned import diagram
from shiftcal.metrics.predictions import Predictions
from shiftcal.report.figures import diagrams, sweep
from shiftcal.report.scores import read_samples
from shiftcal.stages.fits import FILE, read_outputs
from shiftcal.stages.task import Task


def make(task: Task) -> None:
    settings, notes = task.settings, " ".join(task.settings["notes"])
    if settings["kind"] == "sweep":
        lines = []
        for index, row in enumerate(settings["rows"]):
            samples, _ = read_samples(task.inputs[f"scores/{index}"])
            totals = diagram(samples["confidence"], samples["correct"], settings["bins"])
            _, expected, right = totals / totals[0].sum()
            lines.append(row | {"ECE": np.abs(right - expected).sum(), "Error": 1 - right.sum()})
        image = sweep(pd.DataFrame(lines), settings["setting"], notes)
    else:
        pooled: dict = defaultdict(lambda: defaultdict(list))
        for index, row in enumerate(settings["rows"]):
            rows = load_file(task.inputs[f"scores/{index}"] / "samples.safetensors")["target.rows"]
            outputs = read_outputs(task.inputs[f"features/{index}"] / "large", labelled=True)
            probs = load(task.inputs[f"fit/{index}"] / FILE).predict_proba(outputs).numpy()
            pooled[row["target"]][row["label"]].append((probs[rows], outputs.labels.numpy()[rows]))
        panels = {
            target: {label: Predictions(*map(np.concatenate, zip(*sets, strict=True))) for label, sets in own.items()}
            for target, own in pooled.items()
        }
        image = diagrams(settings["kind"], panels, settings["bins"], notes)
    (task.out / "figure.png").write_bytes(image)
