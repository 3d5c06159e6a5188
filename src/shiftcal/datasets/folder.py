"""Images laid out as <folder>/<domain>/<class>/<file>."""

import os
import unicodedata
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from shiftcal.errors import InputError

LITTER = {"thumbs.db", "desktop.ini", "__macosx"}  # And anything hidden.
DOCUMENTS = {"", ".csv", ".json", ".md", ".pdf", ".txt", ".xlsx", ".yaml"}  # Ignored outside the classes.


def entries(folder: Path) -> dict[str, os.DirEntry]:
    """By name, sorted. macOS and Linux encode accents differently, so names are normalised."""
    with os.scandir(folder) as found:
        kept = [entry for entry in found if not entry.name.startswith(".") and entry.name.lower() not in LITTER]
    named = {unicodedata.normalize("NFC", entry.name): entry for entry in kept}
    if len(named) < len(kept):
        raise InputError(f"{folder} holds two names that differ only in how an accent is encoded. Rename one.")
    return dict(sorted(named.items()))


def subfolders(folder: Path) -> dict[str, Path]:
    return {name: Path(entry.path) for name, entry in entries(folder).items() if entry.is_dir()}


def list_images(root: Path, domain: str, exclude: Collection[str]) -> dict[str, tuple[Path, str]]:
    """Each file and its class, by its name `<domain>/<class>/…`. Images outside any class are unlabelled.

    Inside a class, a file is taken for an image whatever its suffix, so that none is dropped unnoticed.
    """

    def walk(folder: Path, prefix: str, label: str) -> Iterator[tuple[str, tuple[Path, str]]]:
        for name, entry in entries(folder).items():
            if (relative := f"{prefix}/{name}") in exclude:
                continue
            if entry.is_dir():
                yield from walk(Path(entry.path), relative, label or name)
            elif label or PurePosixPath(name).suffix.lower() not in DOCUMENTS:
                yield relative, (Path(entry.path), label)

    return dict(sorted(walk(subfolders(root)[domain], domain, "")))
