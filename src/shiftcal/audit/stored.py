"""The store: its hashes, and whether its splits, scores and fits come out the same when made again."""

import random
import tempfile
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load_file
from threadpoolctl import threadpool_limits

from shiftcal.audit.differences import read_lineage
from shiftcal.audit.findings import Link
from shiftcal.calibrators import CALIBRATORS, load
from shiftcal.files import read_json
from shiftcal.paths import STORE
from shiftcal.progress import Progress
from shiftcal.stages.fits import FILE, read_outputs
from shiftcal.stages.task import Task
from shiftcal.store.artefacts import content, damage, read_manifest
from shiftcal.store.hashes import sha256
from shiftcal.store.keys import Artefact, digest
from shiftcal.study.plan import Plan

ABSENT = "artefacts that are not in this store, or are damaged"
TOLERANCE = 1e-5  # Of a score or a confidence, for the last digits of another processor.
REFIT_TOLERANCE = 1e-3  # Of a probability. An optimiser grows those last digits.


def check_hashes(link: Link, plan: Plan, folder: Path) -> set[str]:
    """Each file against its manifest, and each manifest against the plan, its inputs and the published lineage."""
    record = read_lineage(folder, required=False) or {"artefacts": []}
    published = {artefact["id"]: artefact["content"] for artefact in record["artefacts"]}
    contents: dict[str, str] = {}
    for artefact in plan.artefacts.values():
        if not (place := STORE / artefact.id).exists():
            link.skip("artefacts that are not in this store")
            continue
        manifest = read_manifest(artefact.id)
        fault = damage(artefact.id, manifest, sha256)
        if manifest and not fault:
            made_from = {name: parent["content"] for name, parent in manifest["inputs"].items()}
            stale = [i for name, i in artefact.inputs.items() if i in contents and contents[i] != made_from.get(name)]
            contents[artefact.id] = content(manifest)
            if digest(manifest["settings"]) != digest(artefact.settings):
                fault = f"{place} records other settings than its key stands for"
            elif not contents[artefact.id].startswith(published.get(artefact.id, "")):
                fault = f"{place} is not the one that the published results were made from"
            elif stale:
                fault = f"{place} was not made from what {STORE / stale[0]} now holds"
        link.check(fault)
    return set(contents)


def check_splits(link: Link, plan: Plan, sound: set[str], scratch: Path) -> None:
    """Each split is drawn again, and the features of each part must be of the images that it names."""
    for artefact, again in _made_again(link, _of_stage(plan, "splits"), sound, scratch):
        same = all(sha256(file) == sha256(STORE / artefact.id / file.name) for file in again.iterdir())
        link.check(None if same else f"{STORE / artefact.id} is not the split that its seed gives")
    for artefact in _of_stage(plan, "features"):
        data, split = (artefact.inputs[f"{kind}/{artefact.settings['domain']}"] for kind in ("data", "split"))
        if not sound >= {artefact.id, data, split}:
            link.skip(ABSENT)
            continue
        same = all(
            np.array_equal(
                np.load(STORE / data / name)[np.load(STORE / split / f"{part}.npy")],
                np.load(STORE / artefact.id / part / name),
            )
            for part in ("small", "large")
            for name in ("identities.npy", "labels.npy")
        )
        link.check(None if same else f"{STORE / artefact.id} does not hold the images and labels of its split")
    if not link.sound and not link.faults and not link.unchecked:
        link.skip("cached outputs are split as they are read")


def check_scores(link: Link, plan: Plan, sound: set[str], scratch: Path) -> None:
    for path in plan.own_methods:
        CALIBRATORS.adopt(path)
    for artefact, again in _made_again(link, _of_stage(plan, "scores"), sound, scratch):
        place, fault = STORE / artefact.id, None
        stored, fresh = (
            dict(_leaves(read_json(folder / "scores.json"))) | load_file(folder / "samples.safetensors")
            for folder in (place, again)
        )
        for name, values in fresh.items():
            old = np.asarray(stored.get(name, np.nan), float)
            if old.shape != np.shape(values) or not np.allclose(old, values, TOLERANCE, TOLERANCE):
                fault = fault or f"{place} has {name} = {old.mean():.6g}, but its fit gives {np.mean(values):.6g}"
        link.check(fault)


def check_fits(link: Link, plan: Plan, sound: set[str], scratch: Path, count: int) -> None:
    """A sample of the fits, with as many different methods as it can hold."""
    fits, turns = [fit for fit in _of_stage(plan, "fits") if fit.inputs], dict[str, int]()
    random.Random(0).shuffle(fits)

    def turn(fit: Artefact) -> int:
        turns[fit.settings["method"]] = turns.get(fit.settings["method"], 0) + 1
        return turns[fit.settings["method"]]

    for artefact, again in _made_again(link, sorted(fits, key=turn)[:count], sound, scratch):
        features = next(parent for name, parent in artefact.inputs.items() if name.startswith("features/"))
        batch = read_outputs(STORE / features / "small", labelled=False)
        stored, fresh = (load(folder / FILE).predict_proba(batch) for folder in (STORE / artefact.id, again))
        gap = float((stored - fresh).abs().max())
        link.check(
            None if gap <= REFIT_TOLERANCE else f"{STORE / artefact.id}, refitted, moves a probability by {gap:.3g}"
        )


def _of_stage(plan: Plan, stage: str) -> list[Artefact]:
    return [artefact for artefact in plan.artefacts.values() if artefact.stage == stage]


def _made_again(
    link: Link, artefacts: list[Artefact], sound: set[str], scratch: Path
) -> Iterator[tuple[Artefact, Path]]:
    """Each with a folder that its stage has just filled, on one thread as a job would."""
    progress = Progress("remade", len(artefacts))
    torch.get_num_threads()  # Starts its pool, which would otherwise undo the limit.
    with threadpool_limits(1):
        for done, artefact in enumerate(artefacts):
            if not sound >= {artefact.id, *artefact.inputs.values()}:
                link.skip(ABSENT)
                continue
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                inputs, out = {name: STORE / parent for name, parent in artefact.inputs.items()}, Path(folder)
                try:
                    stage = import_module(f"shiftcal.stages.{artefact.stage}")
                    stage.make(Task(artefact.settings, inputs, out, out.name, out / "checkpoint", {}, scratch))
                except Exception as error:  # Tampered inputs can break a stage in any way.
                    link.check(f"{STORE / artefact.id} cannot be made again: {error}")
                else:
                    yield artefact, out
            progress(done)


def _leaves(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        yield from _leaves(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]
