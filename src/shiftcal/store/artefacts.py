"""Reading, checking and writing the folders of the store."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from shiftcal.errors import InputError
from shiftcal.files import read_json, write_json
from shiftcal.paths import SET_ASIDE, STORE
from shiftcal.store.hashes import Checksum, sha256
from shiftcal.store.keys import Artefact, digest

FORMAT = 1
MANIFEST = "manifest.json"
PARTIAL = STORE / ".partial"  # Inside the store, so that a finished folder moves into place with one rename.


def read_manifest(artefact_id: str) -> dict[str, Any] | None:
    """None unless the manifest is there and is as it was written."""
    try:
        manifest = read_json(STORE / artefact_id / MANIFEST)
        intact = manifest.pop("seal") == digest(manifest) and manifest["id"] == artefact_id
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError, AttributeError):
        return None
    if intact and manifest["format"] > FORMAT:
        raise InputError(f"{STORE / artefact_id} was written by a newer shiftcal. Upgrade to read it.")
    return manifest if intact else None


def damage(artefact_id: str, manifest: dict[str, Any] | None, checksum: Checksum) -> str | None:
    """What is wrong with a folder that exists, if anything."""
    folder = STORE / artefact_id
    if manifest is None:
        return f"{folder / MANIFEST} is missing or altered"
    for name, expected in manifest["files"].items():
        if not (folder / name).is_file():
            return f"{folder / name} is missing"
        if checksum(folder / name) != expected:
            return f"{folder / name} is truncated or altered"
    return None


def content(manifest: dict[str, Any]) -> str:
    """One hash of all the artefact's files. Two runs that give the same bytes give the same hash."""
    return digest(manifest["files"])


def set_aside(artefact_id: str) -> Path:
    SET_ASIDE.mkdir(parents=True, exist_ok=True)
    place = tempfile.mkdtemp(prefix=f"{artefact_id.replace('/', '-')}.", dir=SET_ASIDE)
    return Path(shutil.move(STORE / artefact_id, place))


@contextmanager
def writing(artefact: Artefact, record: dict[str, Any]) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, it enters the store whole, with `record` in its manifest."""
    folder = PARTIAL / artefact.id.replace("/", "-")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        yield folder
        files = {str(path.relative_to(folder)): sha256(path) for path in sorted(folder.rglob("*")) if path.is_file()}
        manifest = {
            "format": FORMAT,
            "id": artefact.id,
            "settings": artefact.settings,
            **record,
            "files": files,
        }
        write_json(folder / MANIFEST, manifest | {"seal": digest(manifest)})
        if (place := STORE / artefact.id).exists():
            set_aside(artefact.id)  # It was made from inputs that have since been replaced.
        place.parent.mkdir(exist_ok=True)
        folder.rename(place)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
