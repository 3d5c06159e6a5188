"""The audit of one study. It writes only to a temporary folder, and trusts no remembered checksum."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from shiftcal.audit import differences, leakage, published, records, stored
from shiftcal.audit.findings import Findings, Link
from shiftcal.errors import InputError
from shiftcal.paths import RESULTS
from shiftcal.report.publishing import read_index
from shiftcal.study.config import Study, read_study
from shiftcal.study.inventory import data_root, recorded_inventory, take_inventory
from shiftcal.study.plan import Plan
from shiftcal.study.planner import plan_study


def audit(path: Path, refits: int = 0) -> Findings:
    study, found = read_study(path), Findings()
    folder = RESULTS / study.name
    if not (index := read_index(folder)):
        raise InputError(f"{folder} has no results, or has lost its index.json. Run `shiftcal run {path}` first.")
    if not published.check_files(found["results"], folder, index):
        return found
    with _temporary() as scratch:
        plan = _current_plan(found["study"], path, study, folder, index)
        if plan is None:
            return found
        _check_data(found["data"], study)
        sound = stored.check_hashes(found["store"], plan, folder)
        stored.check_splits(found["splits"], plan, sound, scratch)
        if plan.product.stage == "tables":
            leakage.check(found["leakage"], plan, sound)
            stored.check_scores(found["scores"], plan, sound, scratch)
            published.check_scores(found["scores"], plan, sound, folder)
            published.check_tables(found["tables"], plan, folder)
        if refits:
            stored.check_fits(found["refits"], plan, sound, scratch, refits)
        records.check_dvc(found["dvc"], plan, folder)
        records.check_mlflow(found["mlflow"], plan, sound, scratch)
    return found


@contextmanager
def _temporary() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        own = os.environ.get("SHIFTCAL_CACHE", "")
        os.environ["SHIFTCAL_CACHE"] = folder
        try:
            yield Path(folder)
        finally:
            os.environ["SHIFTCAL_CACHE"] = own


def _current_plan(link: Link, path: Path, study: Study, folder: Path, index: dict) -> Plan | None:
    """The plan, if the study file and the code still lead to the published results."""
    try:
        plan = plan_study(path, recorded=True)
    except InputError as error:
        link.check(f"the study cannot be planned on the data that its results record: {error}")
        return None
    if link.check(None if plan.product.id == index["artefact"] else f"{folder} is out of date. Run the study again."):
        return plan
    if record := differences.read_lineage(folder, required=False):
        code = {module: plan.code.get(module, old) for module, old in record["code"].items()}
        changes = differences.between(record, record | {"study": study.record, "code": code})
        link.faults += changes or ["the code that plans the study, or data.json, has changed"]
    return None


def _check_data(link: Link, study: Study) -> None:
    root = data_root(study.data)
    if root and not root.exists():
        return link.skip(f"there is no {root}. Name the data with --data")
    then, needed = recorded_inventory(study), [backbone.checkpoint for backbone in study.backbones]
    if root and study.data.named:
        needed += [path for domain in then.domains for path in study.data.named.reader.needs(root, domain)]
    for path in (path for path in needed if path and not path.exists()):
        return link.skip(f"there is no {path}")
    try:
        now = take_inventory(study)
    except InputError as error:
        link.check(str(error))
        return
    link.check(None if now.checkpoints == then.checkpoints else "a checkpoint is not the one that the results are from")
    for name in sorted({*now.domains, *then.domains}):
        same = name in now.domains and name in then.domains and asdict(now.domains[name]) == asdict(then.domains[name])
        link.check(None if same else f'"{name}" in {root} is not the data that the results are from')
