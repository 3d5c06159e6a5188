"""One calibrator, fitted on the roles that the plan gives it."""

from functools import cache
from pathlib import Path

import numpy as np

from shiftcal.calibrators.base import calibrator, load
from shiftcal.datasets.splits import HALVES, in_half
from shiftcal.errors import InputError
from shiftcal.files import write_json
from shiftcal.outputs import Outputs
from shiftcal.roles import Role
from shiftcal.stages.task import Task

FILE = "calibrator.safetensors"


def make(task: Task) -> None:
    trained = [_part(task, domain, part)[2] for domain, part in task.settings["trained_on"]]
    roles: dict[str, list[Outputs]] = {role: [] for role in task.settings["roles"]}
    left_out = 0
    for role, parts in task.settings["roles"].items():
        for domain, part in parts:
            if role == Role.MIXED_TARGET:
                roles[role].append(read_outputs(task.inputs[f"mixtures/{domain}/{part}"], labelled=True))
                continue
            folder, rows, identities = _part(task, domain, part)
            outputs = read_outputs(folder, labelled=role != Role.TARGET)[rows]
            if part in ("small", HALVES[1]) and outputs.has_labels:
                # Held-out data must be unseen, but another domain's copy of an image may have been trained on.
                unseen = ~np.isin(identities, np.concatenate(trained))
                if not unseen.any():
                    raise InputError(f'every held-out image of "{domain}" was trained on. Remove the copies.')
                left_out += int((~unseen).sum())
                outputs = outputs if unseen.all() else outputs[unseen]
            roles[role].append(outputs)
    base = load(task.inputs["base"] / FILE) if "base" in task.inputs else None
    fitted = calibrator(task.settings["method"], **task.settings["settings"]).fit(base, **roles)
    fitted.save(task.out / FILE)
    write_json(task.out / "diagnostics.json", fitted.diagnostics_ | ({"copies_left_out": left_out} if left_out else {}))


def _part(task: Task, domain: str, part: str) -> tuple[Path, np.ndarray | slice, np.ndarray]:
    """The folder of its outputs, its rows there, and their identities."""
    folder = task.inputs[f"features/{domain}"] / ("small" if part in HALVES else part)
    identities = np.load(folder / "identities.npy")
    rows = in_half(part, np.load(folder / "labels.npy"), identities) if part in HALVES else slice(None)
    return folder, rows, identities[rows]


@cache
def read_outputs(folder: Path, labelled: bool) -> Outputs:
    """Mapped, not read, and checked once however many methods the job runs."""
    names = ["logits", "features", "labels"] if labelled else ["logits", "features"]
    paths = {name: folder / f"{name}.npy" for name in names}
    return Outputs(**{name: np.load(path, mmap_mode="c") for name, path in paths.items() if path.exists()})
