"""One calibrator, fitted on the roles that the plan gives it."""

from functools import cache
from pathlib import Path

import numpy as np

from shiftcal.calibrators.base import calibrator, load
from shiftcal.errors import InputError
from shiftcal.files import write_json
from shiftcal.outputs import Outputs
from shiftcal.roles import Role
from shiftcal.stages.task import Task

FILE = "calibrator.safetensors"


def make(task: Task) -> None:
    sources = task.settings["trained_on"]
    trained = [np.load(task.inputs[f"features/{domain}"] / "large" / "identities.npy") for domain in sources]
    roles: dict[str, list[Outputs]] = {role: [] for role in task.settings["roles"]}
    left_out = 0
    for role, parts in task.settings["roles"].items():
        for domain, part in parts:
            mixed = role == Role.MIXED_TARGET
            folder = task.inputs[f"mixtures/{domain}/{part}"] if mixed else task.inputs[f"features/{domain}"] / part
            outputs = read_outputs(folder, labelled=role != Role.TARGET)
            if part == "small" and outputs.has_labels and not mixed:
                # Held-out data must be unseen, but another domain's copy of an image may have been trained on.
                unseen = ~np.isin(np.load(folder / "identities.npy"), np.concatenate(trained))
                if not unseen.any():
                    raise InputError(f'every held-out image of "{domain}" was trained on. Remove the copies.')
                left_out += int((~unseen).sum())
                outputs = outputs if unseen.all() else outputs[unseen]
            roles[role].append(outputs)
    base = load(task.inputs["base"] / FILE) if "base" in task.inputs else None
    fitted = calibrator(task.settings["method"], **task.settings["settings"]).fit(base, **roles)
    fitted.save(task.out / FILE)
    write_json(task.out / "diagnostics.json", fitted.diagnostics_ | ({"copies_left_out": left_out} if left_out else {}))


@cache
def read_outputs(folder: Path, labelled: bool) -> Outputs:
    """Mapped, not read, and checked once however many methods the job runs."""
    names = ["logits", "features", "labels"] if labelled else ["logits", "features"]
    paths = {name: folder / f"{name}.npy" for name in names}
    return Outputs(**{name: np.load(path, mmap_mode="c") for name, path in paths.items() if path.exists()})
