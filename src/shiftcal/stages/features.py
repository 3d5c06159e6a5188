"""One backbone's features and logits of one domain, with all else that fitting and scoring need of it."""

import numpy as np

from shiftcal.models.extraction import extract
from shiftcal.models.images import Images
from shiftcal.stages.backbones import load_backbone, rows_of
from shiftcal.stages.data import pixels, start_array
from shiftcal.stages.task import Task


def make(task: Task) -> None:
    domain = task.settings["domain"]
    (model, recipe), array = load_backbone(task), pixels(task, domain)
    for part in ("small", "large"):
        rows, out = rows_of(task, domain, part), task.out / part
        out.mkdir()
        for name in ("labels.npy", "identities.npy"):
            np.save(out / name, np.load(task.inputs[f"data/{domain}"] / name)[rows])
        with (out / "features.npy").open("wb") as features, (out / "logits.npy").open("wb") as logits:
            for index, *batch in extract(model, Images([(array, rows)]), recipe.precision):
                for file, values in zip((features, logits), batch, strict=True):
                    if index[0] == 0:
                        start_array(file, (len(rows), values.shape[1]), "<f4")
                    file.write(values.numpy().tobytes())
