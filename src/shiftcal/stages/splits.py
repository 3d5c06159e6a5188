"""The row numbers of a domain's large and small parts."""

import numpy as np

from shiftcal.datasets.splits import stratified_split
from shiftcal.errors import InputError
from shiftcal.stages.task import Task


def make(task: Task) -> None:
    labels, identities = (np.load(task.inputs["data"] / f"{name}.npy") for name in ("labels", "identities"))
    if (own := task.inputs["data"] / "small.npy").exists():
        # A data set's own split may put copies on both sides. They join the large part.
        small = np.load(own) & ~np.isin(identities, identities[~np.load(own)])
    else:
        small = stratified_split(labels, identities, task.settings["small"], task.settings["seed"])
    for part, mask in (("small", small), ("large", ~small)):
        if mask.sum() < 2:
            raise InputError(
                f'"{task.settings["domain"]}" has {len(np.unique(identities))} distinct images, which leaves '
                f"{mask.sum()} for its {part} part. Add images, or change split.small."
            )
        np.save(task.out / f"{part}.npy", np.flatnonzero(mask))
