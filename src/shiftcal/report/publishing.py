"""Copying a study's tables from their keyed folder to results/<study>, and keeping that folder truthful."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from shiftcal.files import read_json, write_atomically, write_json
from shiftcal.paths import RESULTS, STORE
from shiftcal.store.artefacts import FORMAT, read_manifest
from shiftcal.store.hashes import sha256
from shiftcal.study.inventory import RECORD
from shiftcal.study.plan import Plan

INDEX = "index.json"  # Names the artefact that was published, its files, and the artefacts behind it.


def run(plan: Plan) -> None:
    folder, index = RESULTS / plan.name, _index_for(plan)
    withdraw(plan)
    write_json(folder / INDEX, index)  # First, so that a half-finished copy can be withdrawn too.
    for name in index["files"]:
        write_atomically(folder / name, (STORE / plan.product.id / name).read_bytes())


def is_published(plan: Plan) -> bool:
    folder, index = RESULTS / plan.name, _index_for(plan)
    files = index["files"].items()
    return read_index(folder) == index and all((folder / n).is_file() and sha256(folder / n) == c for n, c in files)


def withdraw(plan: Plan) -> None:
    """Remove the numbers of an earlier plan, so that a run that fails leaves none that look like its own.

    They stay in the store. Files that shiftcal did not write are left alone.
    """
    folder = RESULTS / plan.name
    index = read_index(folder)
    if index and index["artefact"] != plan.product.id:
        for path in (folder / name for name in index["files"] if name != RECORD):
            if path.resolve().is_relative_to(folder.resolve()):
                path.unlink(missing_ok=True)


def read_index(folder: Path) -> dict[str, Any] | None:
    with suppress(FileNotFoundError, ValueError):
        return read_json(folder / INDEX)
    return None


def summary(plan: Plan) -> str:
    folder = RESULTS / plan.name
    if plan.product.stage == "tables":
        places = f"Scores:  {folder / 'scores.csv'}\nTables:  {folder / 'README.md'}, and in {folder / 'tables'}"
        places += f"\nReport:  {folder / 'report.html'}"
    else:
        places = f"Files:   {folder / 'predictions'} and {folder / 'calibrators'}"
    return f"\n{(folder / 'summary.txt').read_text('utf-8')}\n{places}\nStore:   {STORE}\n"


def _index_for(plan: Plan) -> dict[str, Any]:
    manifest = read_manifest(plan.product.id)
    assert manifest is not None
    return {
        "format": FORMAT,
        "artefact": plan.product.id,
        "files": manifest["files"],
        "made_from": [*plan.artefacts][:-1],
    }
