"""Running one job: each of its artefacts that is not in the store yet."""

import gc
import logging
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from filelock import FileLock

from shiftcal.errors import InputError
from shiftcal.files import write_atomically
from shiftcal.paths import FAILURES, PLAN, STATE, STORE
from shiftcal.progress import log
from shiftcal.stages.task import Task
from shiftcal.store.artefacts import content, read_manifest, writing
from shiftcal.store.keys import Artefact, digest, fingerprint
from shiftcal.store.provenance import environment
from shiftcal.study.plan import Job, Plan

# A method that fails must not stop the others, so their jobs succeed, and the tables refuse to be made.
ONE_METHOD = {"mixtures", "fits", "scores"}
# Jobs that make no artefact.
SERVICES = {
    "download": "shiftcal.stages.download",
    "publish": "shiftcal.report.publishing",
    "track": "shiftcal.report.tracking",
}


def main(job_id: str) -> None:
    # Collecting garbage while torch is imported, and taking it apart at exit, cost a quarter of a short job.
    gc.freeze()
    gc.set_threshold(200_000)
    status = run_job(job_id)
    sys.stdout.flush()
    os._exit(status)


def run_job(job_id: str) -> int:
    plan = Plan.load(PLAN)
    if job_id not in plan.jobs:
        sys.exit(f"{job_id} belongs to an earlier run, and is not needed any more.")
    job, (rule, _, name) = plan.jobs[job_id], job_id.partition("/")
    _start_logging(job, f"{rule} {name.rpartition('-')[0]}")
    started = time.monotonic()
    artefacts = [plan.artefacts[artefact_id] for artefact_id in job.artefacts]
    stages = [artefact.stage for artefact in artefacts] or [rule]
    if rule in SERVICES:
        done = [_attempt(job, job.id, partial(import_module(SERVICES[rule]).run, plan))]
    elif _attempt(job, job.id, partial(_load_code, plan, artefacts)):
        done = [_attempt(job, artefact.id, partial(_make, plan, artefact)) for artefact in artefacts]
    else:
        return 1
    if not all(ok or stage in ONE_METHOD for ok, stage in zip(done, stages, strict=True)):
        return 1
    job.receipt.parent.mkdir(parents=True, exist_ok=True)
    job.receipt.touch()
    outcome = "done" if all(done) else f"{done.count(False)} of {len(done)} not made,"
    finished = sum(other.receipt.exists() for other in plan.jobs.values())
    log.info("%s in %.1f s (%d of %d jobs)", outcome, time.monotonic() - started, finished, len(plan.jobs))
    return 0


class MissingInput(Exception):
    """Something that this artefact is made from failed, and has been reported."""


def _attempt(job: Job, what: str, work: Callable[[], None]) -> bool:
    """Report a failure in one line. The traceback, if it tells anything, goes to the log."""
    failure = FAILURES / digest(what)[:16]
    try:
        work()
    except MissingInput:
        log.debug("%s skipped: one of its inputs failed", what)
        return False
    except Exception as error:
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        log.debug("%s failed", what, exc_info=not isinstance(error, InputError))
        log.error("%s", cause)
        write_atomically(failure, f"{what}: {cause}\n  Log: {job.log}".encode(errors="replace"))
        if isinstance(error, MemoryError | OSError):
            sys.exit(1)  # The machine's fault, not the method's: a retry may get more.
        return False
    failure.unlink(missing_ok=True)
    return True


def _load_code(plan: Plan, artefacts: list[Artefact]) -> None:
    """Import first and compare after, so that an edit can neither slip in unseen nor spoil a running job."""
    modules = sorted({module for artefact in artefacts for module in artefact.modules})
    for path in plan.own_methods if "shiftcal.calibrators.base" in modules else ():
        import_module("shiftcal.calibrators").CALIBRATORS.adopt(path)
    for module in modules:
        import_module(module)
    if edited := [module for module in modules if fingerprint(module) != plan.code[module]]:
        raise InputError(f"{', '.join(edited)} changed after the run began, so nothing was stored. Run it again.")


def _make(plan: Plan, artefact: Artefact) -> None:
    inputs = {name: _content_of(plan, parent) for name, parent in artefact.inputs.items()}
    name = artefact.id.partition("/")[2]
    # A job of a run that was killed may still be at work on this artefact.
    with FileLock(STATE / "locks" / name):
        if _made_from(artefact, inputs):
            return
        log.debug("making %s", artefact.id)
        scratch, started = Path(plan.scratch), time.monotonic()
        checkpoint = scratch / "checkpoints" / f"{name}-{digest(inputs)[:16]}.pt"
        record: dict[str, Any] = {
            "code": {module: plan.code[module] for module in artefact.modules},
            "inputs": {name: {"id": artefact.inputs[name], "content": value} for name, value in inputs.items()},
        }
        with writing(artefact, record) as out:
            folders = {name: STORE / parent for name, parent in artefact.inputs.items()}
            user_files = {name: Path(path) for name, path in plan.user_files.items()}
            task = Task(artefact.settings, folders, out, name, checkpoint, user_files, scratch)
            import_module(f"shiftcal.stages.{artefact.stage}").make(task)
            record |= {"seconds": round(time.monotonic() - started, 3), "environment": environment() | plan.commit}
        checkpoint.unlink(missing_ok=True)


def _made_from(artefact: Artefact, inputs: dict[str, str]) -> dict[str, Any] | None:
    """The artefact's manifest, if the store holds it as made from exactly these bytes."""
    manifest = read_manifest(artefact.id)
    return manifest if manifest and all(manifest["inputs"][n]["content"] == c for n, c in inputs.items()) else None


_contents: dict[str, str] = {}


def _content_of(plan: Plan, artefact_id: str) -> str:
    """The hash of a finished input. One whose remaking failed is still in the store, so its lineage is checked."""
    if artefact_id not in _contents:
        artefact = plan.artefacts[artefact_id]
        manifest = _made_from(artefact, {name: _content_of(plan, i) for name, i in artefact.inputs.items()})
        if manifest is None:
            raise MissingInput
        _contents[artefact_id] = content(manifest)
    return _contents[artefact_id]


def _start_logging(job: Job, title: str) -> None:
    job.log.parent.mkdir(parents=True, exist_ok=True)
    file, console = logging.FileHandler(job.log, encoding="utf-8", errors="replace"), logging.StreamHandler()
    file.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    console.setFormatter(logging.Formatter(f"{title}: %(message)s"))
    console.setLevel(logging.INFO)
    log.setLevel(logging.DEBUG)
    log.handlers, log.propagate = [file, console], False
    logging.captureWarnings(True)
    logging.getLogger("py.warnings").addHandler(file)
