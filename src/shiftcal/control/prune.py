"""Finding what no study uses any more."""

from collections.abc import Iterator
from pathlib import Path

from shiftcal.paths import RESULTS, SET_ASIDE, STATE, STORE, scratch
from shiftcal.report.publishing import read_index
from shiftcal.store.artefacts import read_manifest
from shiftcal.study.plan import Plan


def unused() -> list[Path]:
    """All but what each study's published results were made from, and what its latest run was making."""
    used: set[str] = set()
    indexes = [index for folder in RESULTS.glob("*/") if (index := read_index(folder))]
    roots = [artefact_id for index in indexes for artefact_id in (index["artefact"], *index["made_from"])]
    roots += [i for path in STATE.glob("plans/*.json") for i in Plan.load(path).artefacts]
    while roots:
        if (artefact_id := roots.pop()) not in used:
            used.add(artefact_id)
            manifest = read_manifest(artefact_id)
            roots += [parent["id"] for parent in manifest["inputs"].values()] if manifest else []
    stored = [path for path in STORE.glob("*/*") if str(path.relative_to(STORE)) not in used]
    return sorted([*stored, *SET_ASIDE.glob("*"), *_scratch_files(used)])


def _scratch_files(used: set[str]) -> Iterator[Path]:
    if scratch().is_relative_to(STATE):  # A scratch folder elsewhere may serve other projects.
        names = tuple(
            artefact_id.partition("/")[2] for artefact_id in used if artefact_id.startswith(("data/", "backbones/"))
        )
        yield from (path for path in scratch().glob("*/*") if not path.name.startswith(names))


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
