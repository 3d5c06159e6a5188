"""DomainNet, cleaned: only the images in the official lists. The folders also hold the duplicates that were removed."""

from pathlib import Path

from shiftcal.datasets.folder import Listing
from shiftcal.errors import InputError


def needs(root: Path, domain: str) -> list[Path]:
    return [root / domain, root / f"{domain}_train.txt", root / f"{domain}_test.txt"]


def list_images(root: Path, domain: str) -> Listing:
    """Both lists together, since the study makes its own split. Each lacks a class of `painting` that the other has."""
    names = set()
    for path in needs(root, domain)[1:]:
        for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
            if (name := line.strip().rpartition(" ")[0]).split("/")[::3] == [domain] and name.count("/") == 2:
                names.add(name)
            elif line.strip():
                raise InputError(
                    f"{path}, line {number}: expected {domain}/<class>/<file> <label>. Get the list again."
                )
    return {name: (root / name, name.split("/")[1]) for name in sorted(names)}
