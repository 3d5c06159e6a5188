"""One fitted calibrator's scores on one combination."""

import shutil

import numpy as np
from safetensors.numpy import save_file

from shiftcal import metrics
from shiftcal.calibrators.base import load
from shiftcal.errors import InputError
from shiftcal.files import write_json
from shiftcal.metrics.predictions import Predictions
from shiftcal.metrics.scoring_rules import brier
from shiftcal.stages.fits import FILE, read_outputs
from shiftcal.stages.task import Task


def make(task: Task) -> None:
    settings, fitted = task.settings, load(task.inputs["fit"] / FILE)
    domains = settings["domains"]
    options = {name: settings[name] for name in ("draws", "draw_size", "seed", *metrics.OPTIONS) if name in settings}
    results, samples = {}, dict[str, np.ndarray]()
    for group in (group for group in settings["evaluated_on"] if domains[group]):
        sets = [read_outputs(task.inputs[f"features/{domain}"] / "large", labelled=True) for domain in domains[group]]
        probs = np.concatenate([fitted.predict_proba(outputs).numpy() for outputs in sets])
        labels = np.concatenate([outputs.labels.numpy() for outputs in sets])
        rows = _unseen_rows(task) if group == "target" else np.arange(len(labels))
        left_out = len(labels) - len(rows)
        if left_out:
            probs, labels = probs[rows], labels[rows]
        scores = metrics.score(probs, labels, settings["metrics"], **options)
        results[group] = {
            "n": len(rows),
            "draw_size": min(len(rows), settings["draw_size"]),
            "left_out": left_out,
            "metrics": {name: {"draws": s.draws.tolist(), "full": s.full} for name, s in scores.items()},
        }
        samples |= {
            f"{group}.confidence": probs.max(axis=1),
            f"{group}.correct": probs.argmax(axis=1) == labels,
            f"{group}.brier": brier(Predictions(probs, labels), np.arange(len(rows))[:, None]).astype(np.float32),
            f"{group}.rows": rows.astype(np.int32),
        }
    write_json(task.out / "scores.json", results)
    shutil.copy(task.inputs["fit"] / "diagnostics.json", task.out)
    save_file(samples, task.out / "samples.safetensors")


def _unseen_rows(task: Task) -> np.ndarray:
    """The target's images that have no identical copy in a source or calibration domain."""

    def identities(domain: str, part: str) -> np.ndarray:
        return np.load(task.inputs[f"features/{domain}"] / part / "identities.npy")

    domains = task.settings["domains"]
    seen = [identities(d, part) for d in domains["source"] + domains["calibration"] for part in ("small", "large")]
    rows = np.flatnonzero(~np.isin(identities(domains["target"][0], "large"), np.concatenate(seen)))
    if not len(rows):
        raise InputError(f'every image of "{domains["target"][0]}" is also in another domain. Remove the copies.')
    return rows
