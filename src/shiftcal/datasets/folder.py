"""Images laid out as <folder>/<domain>/<class>/<file>."""

import os
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath

from shiftcal.errors import InputError

# Each image's file and class, by the name that reports and `exclude` know it by. "" means unlabelled.
Listing = dict[str, tuple[Path, str]]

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


def first_folder(places: Iterable[Path]) -> Path:
    """The first that exists, or else the first."""
    places = list(places)
    return next((place for place in places if place.is_dir()), places[0])


def files_in(folder: Path, prefix: str = "") -> dict[str, Path]:
    files: dict[str, Path] = {}
    for name, entry in entries(folder).items():
        path = folder / entry.name
        files |= files_in(path, f"{prefix}{name}/") if entry.is_dir() else {prefix + name: path}
    return files


def images_in(folder: Path, prefix: str, exclude: Collection[str] = ()) -> Listing:
    """Each file and its class, by its name `<prefix>/<class>/…`. Images outside any class are unlabelled.

    Inside a class, a file is taken for an image whatever its suffix, so that none is dropped unnoticed.
    """

    def walk(folder: Path, prefix: str, label: str) -> Iterator[tuple[str, tuple[Path, str]]]:
        for name, entry in entries(folder).items():
            if (relative := f"{prefix}/{name}") in exclude:
                continue
            if entry.is_dir():
                yield from walk(Path(entry.path), relative, label or name)
            elif label or PurePosixPath(name).suffix.lower() not in DOCUMENTS:
                yield relative, (folder / entry.name, label)

    return dict(sorted(walk(folder, prefix, "")))
