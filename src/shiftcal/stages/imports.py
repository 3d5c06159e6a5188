"""One domain of the user's cached outputs, split and laid out as the features stage would have."""

import hashlib

import numpy as np

from shiftcal.datasets.splits import stratified_split
from shiftcal.errors import InputError
from shiftcal.stages.task import Task
from shiftcal.standalone.reading import read_saved
from shiftcal.store.hashes import sha256


def make(task: Task) -> None:
    settings, path = task.settings, task.user_files[task.settings["checksum"]]
    outputs = read_saved(path, settings["classes"]).outputs
    if sha256(path) != settings["checksum"]:
        raise InputError(f"{path} changed after the run began. Run it again.")
    rows = np.arange(len(outputs))
    arrays = {"logits": outputs.logits.numpy(), "rows": rows}
    arrays["labels"] = outputs.labels.numpy() if outputs.has_labels else np.full(len(rows), -1)
    if outputs.has_features:
        arrays["features"] = outputs.features.numpy()
    # Equal features mean the same input. Equal logits alone do not: they may be rounded or saturated.
    contents = arrays.get("features", (f"{settings['checksum']}{row}".encode() for row in rows))
    arrays["identities"] = np.frombuffer(b"".join(hashlib.sha256(c).digest()[:8] for c in contents), "<i8")

    small = stratified_split(arrays["labels"], arrays["identities"], settings["small"], settings["seed"])
    for part, mask in (("small", small), ("large", ~small)):
        if mask.sum() < 2:
            raise InputError(
                f"{path} leaves {mask.sum()} samples for its {part} part. Add some, or change split.small."
            )
        (task.out / part).mkdir()
        for name, array in arrays.items():
            np.save(task.out / part / f"{name}.npy", array[mask])
