"""What DVC and MLflow hold of a study. What they never recorded is no mismatch."""

import hashlib
import json
import math
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from shiftcal.audit.findings import Link
from shiftcal.files import read_json
from shiftcal.paths import STORE
from shiftcal.report import tracking
from shiftcal.report.publishing import INDEX
from shiftcal.store.artefacts import MANIFEST
from shiftcal.study.plan import Plan

LOCKS = ("dvc.lock", "config/studies/dvc.lock")  # Their stages all work in the project's folder.
DVC_CACHE = Path(".dvc/cache/files/md5")


def check_dvc(link: Link, plan: Plan, folder: Path) -> None:
    locks = [YAML(typ="safe", pure=True).load(Path(lock)) for lock in LOCKS if Path(lock).exists()]
    outs = (out for lock in locks for stage in lock.get("stages", {}).values() for out in stage.get("outs", []))
    recorded = {Path(out["path"]): out["md5"] for out in outs if "md5" in out}
    if folder / INDEX not in recorded:
        return link.skip("the study is not recorded in DVC")
    if recorded[folder / INDEX] != _md5(folder / INDEX):
        return link.skip("this run is not recorded in DVC: the lock file holds another")
    for path, md5 in recorded.items():
        if path.is_relative_to(folder):
            link.check(None if _md5(path) == md5 else f"{path} is not what dvc.lock records")

    listing = DVC_CACHE / recorded.get(STORE, "")[:2] / recorded.get(STORE, "")[2:]
    if not listing.is_file():
        return link.skip("DVC's list of the store's files is not in this cache")
    for entry in read_json(listing):
        path = STORE / entry["relpath"]
        # A manifest holds times, which differ whenever an artefact is made again.
        own = "/".join(entry["relpath"].split("/")[:2])
        if own in plan.artefacts and own != plan.product.id and path.name != MANIFEST and path.exists():
            link.check(None if _md5(path) == entry["md5"] else f"{path} is not what DVC records")


def _md5(path: Path) -> str | None:
    if path.is_dir():  # DVC hashes a folder's listing.
        files = sorted((file.relative_to(path).as_posix(), file) for file in path.rglob("*") if file.is_file())
        listing = json.dumps([{"md5": _md5(file), "relpath": name} for name, file in files])
        return hashlib.md5(listing.encode(), usedforsecurity=False).hexdigest() + ".dir"
    if not path.exists():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def check_mlflow(link: Link, plan: Plan, sound: set[str], scratch: Path) -> None:
    if not tracking.has_store():
        return link.skip(f"there is no {tracking.DATABASE}")
    if not sound >= {i for i, artefact in plan.artefacts.items() if artefact.stage in ("backbones", "fits", "scores")}:
        return link.skip("it is compared with the store, which is incomplete")
    logged = tracking.logged_runs(plan.name, scratch)
    if logged is None:
        return link.skip(f"{tracking.where()} did not answer")
    by_key = {run.data.tags["shiftcal.key"]: run for run in logged}
    for run in tracking.runs_of(plan):
        if found := by_key.get(run.key):
            link.check(_differing(run, found))
        else:
            link.skip("runs that are not logged")


def _differing(run: tracking.Run, found: Any) -> str | None:
    """MLflow shows each metric's last step."""
    where = f'run {found.info.run_id} ("{run.name}")'
    for name, value in {name: value for name, value, _ in run.metrics}.items():
        shown = found.data.metrics.get(name, math.nan)
        if math.isfinite(value) and not math.isclose(shown, value, rel_tol=1e-9):
            return f"{where} has {name} = {shown:.6g}, but the store has {value:.6g}"
    for name, value in run.params.items():
        if found.data.params.get(name) != str(value):
            return f"{where} has the parameter {name} = {found.data.params.get(name)}, but the store has {value}"
    return None
