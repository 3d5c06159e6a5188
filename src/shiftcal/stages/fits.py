"""One calibrator, fitted on the roles that the plan gives it."""

from functools import cache
from pathlib import Path

import numpy as np

from shiftcal.calibrators.base import calibrator, load
from shiftcal.files import write_json
from shiftcal.outputs import Outputs
from shiftcal.roles import Role
from shiftcal.stages.task import Task

FILE = "calibrator.safetensors"


def make(task: Task) -> None:
    def folder(role: str, domain: str, part: str) -> Path:
        mixed = role == Role.MIXED_TARGET
        return task.inputs[f"mixtures/{domain}/{part}"] if mixed else task.inputs[f"features/{domain}"] / part

    roles = {
        role: [read_outputs(folder(role, *part), labelled=role != Role.TARGET) for part in parts]
        for role, parts in task.settings["roles"].items()
    }
    base = load(task.inputs["base"] / FILE) if "base" in task.inputs else None
    fitted = calibrator(task.settings["method"], **task.settings["settings"]).fit(base, **roles)
    fitted.save(task.out / FILE)
    write_json(task.out / "diagnostics.json", fitted.diagnostics_)


@cache
def read_outputs(folder: Path, labelled: bool) -> Outputs:
    """Mapped, not read, and checked once however many methods the job runs."""
    names = ["logits", "features", "labels"] if labelled else ["logits", "features"]
    paths = {name: folder / f"{name}.npy" for name in names}
    return Outputs(**{name: np.load(path, mmap_mode="c") for name, path in paths.items() if path.exists()})
