"""The files in results/<study>, against their index, the store, and each other. Most of this needs no store."""

from itertools import zip_longest
from pathlib import Path

from shiftcal.audit.findings import Link
from shiftcal.files import read_json
from shiftcal.paths import STORE
from shiftcal.report.scores import read_scores, tidy_diagnostics, tidy_scores
from shiftcal.report.spreadsheet import spreadsheet
from shiftcal.stages.tables import make_tables, table_files
from shiftcal.store.artefacts import read_manifest
from shiftcal.store.hashes import sha256
from shiftcal.study.inventory import RECORD
from shiftcal.study.plan import Plan


def check_files(link: Link, folder: Path, index: dict) -> bool:
    """False if the rest of the audit has nothing to stand on."""
    manifest, sound = read_manifest(index["artefact"]), set()
    for name, expected in index["files"].items():
        if not (folder / name).is_file():
            link.check(f"{folder / name} is missing")
        elif link.check(None if sha256(folder / name) == expected else f"{folder / name} is not as it was published"):
            sound.add(name)
    if manifest:
        link.check(None if manifest["files"] == index["files"] else f"{folder / 'index.json'} is not the store's")
    return RECORD in sound


def check_scores(link: Link, plan: Plan, sound: set[str], folder: Path) -> None:
    rows = plan.product.settings["rows"]
    ids = [plan.product.inputs[str(index)] for index in range(len(rows))]
    if not sound.issuperset(ids):
        return link.skip("scores.csv against the store")
    for name, tidy in (("scores", tidy_scores), ("diagnostics", tidy_diagnostics)):
        frame = tidy(rows, [read_json(STORE / artefact_id / f"{name}.json") for artefact_id in ids])
        link.check(_first_difference(folder / f"{name}.csv", spreadsheet(frame.drop(columns="row")), "the store has"))


def check_tables(link: Link, plan: Plan, folder: Path) -> None:
    try:
        scores, diagnostics = (read_scores(folder / f"{name}.csv").assign(row=0) for name in ("scores", "diagnostics"))
        files = table_files(scores, make_tables(scores, diagnostics, plan.product.settings), plan.product.settings)
    except (OSError, ValueError, KeyError, TypeError) as error:  # However the file was mangled.
        link.check(f"no tables can be made from {folder / 'scores.csv'}: {error}")
        return
    for name, text in files.items():
        link.check(_first_difference(folder / name, text, "scores.csv gives"))


def _first_difference(path: Path, expected: str, whose: str) -> str | None:
    lines = path.read_text("utf-8", errors="replace").splitlines() if path.is_file() else []
    for number, (found, wanted) in enumerate(zip_longest(lines, expected.splitlines(), fillvalue=""), 1):
        if found != wanted:
            return f"{path}, line {number}, has {found[:200]!r}, but {whose} {wanted[:200]!r}"
    return None
