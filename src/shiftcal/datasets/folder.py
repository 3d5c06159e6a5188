"""Images laid out as <folder>/<domain>/<class>/<file>."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from shiftcal.errors import InputError

LITTER = {"thumbs.db", "desktop.ini", "__macosx"}  # And anything hidden.
IMAGE_SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp"}


def entries(folder: Path) -> dict[str, os.DirEntry]:
    """By name, sorted. macOS and Linux encode accents differently, so names are normalised."""
    with os.scandir(folder) as found:
        kept = [
            entry for entry in found if not entry.name.startswith(".") and entry.name.lower() not in LITTER
        ]
    named = {unicodedata.normalize("NFC", entry.name): entry for entry in kept}
    if len(named) < len(kept):
        raise InputError(
            f"{folder} holds two names that differ only in how an accent is encoded. Rename one."
        )
    return dict(sorted(named.items()))


def subfolders(folder: Path) -> dict[str, Path]:
    return {name: Path(entry.path) for name, entry in entries(folder).items() if entry.is_dir()}


def list_images(root: Path, domain: str, exclude: Collection[str]) -> dict[str, Path]:
    """Each file, by its name `<domain>/<class>/…`. Whatever its suffix, a file in a class is taken for an image."""

    def walk(folder: Path, prefix: str) -> Iterator[tuple[str, Path]]:
        for name, entry in entries(folder).items():
            if (relative := f"{prefix}/{name}") in exclude:
                continue
            if entry.is_dir():
                yield from walk(Path(entry.path), relative)
            elif prefix != domain:
                yield relative, Path(entry.path)
            elif PurePosixPath(name).suffix.lower() in IMAGE_SUFFIXES:
                raise InputError(
                    f"{entry.path} is in no class folder. The layout is <folder>/<domain>/<class>/<image>: "
                    "move the file, name the folder above, or list the file under data.exclude."
                )

    return dict(walk(subfolders(root)[domain], domain))


def class_of(name: str) -> str:
    return name.split("/")[1]


def common_classes(by_domain: dict[str, set[str]]) -> list[str]:
    """All the classes. A domain may lack some, so long as that cannot be a difference in spelling."""
    spellings: dict[str, tuple[str, str]] = {}
    for domain, classes in by_domain.items():
        for name in sorted(classes):
            first, where = spellings.setdefault(re.sub(r"[\s_-]", "", name.casefold()), (name, domain))
            if first != name and first not in classes:
                raise InputError(
                    f'"{where}" has the class "{first}", but "{domain}" spells it "{name}". Rename one folder.'
                )
    everything = set().union(*by_domain.values())
    fullest = max(by_domain, key=lambda domain: len(by_domain[domain]))
    for domain, classes in by_domain.items():
        if extra := sorted(classes - by_domain[fullest]):
            raise InputError(
                f'only "{domain}" has {extra}, and only "{fullest}" has {sorted(by_domain[fullest] - classes)}. '
                "If these are the same classes, rename the folders. If not, list every class under data.classes."
            )
    return sorted(everything)
