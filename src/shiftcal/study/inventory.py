"""What the study's data holds, found before any work starts."""

import os
from dataclasses import dataclass
from pathlib import Path

from shiftcal.datasets import builtin, folder
from shiftcal.errors import InputError, unknown
from shiftcal.files import read_json
from shiftcal.paths import RESULTS
from shiftcal.store.hashes import remembered
from shiftcal.store.keys import digest
from shiftcal.study.config import Data, Misplaced, Study

RECORD = "data.json"  # Published with a study's results, so that it can be planned again without the images.


@dataclass(frozen=True)
class Inventory:
    classes: list[str]
    sizes: dict[str, int]  # The number of images in each domain.
    checksums: dict[str, str]  # Of each domain's file names and contents.


def data_folder(data: Data) -> Path | None:
    """SHIFTCAL_DATA stands in for the study's folder. Where the folder lies is in no key."""
    return data.folder and Path(os.environ.get("SHIFTCAL_DATA") or data.folder).expanduser()


def take_inventory(data: Data) -> Inventory:
    root = data_folder(data)
    if root is None:
        domains = _chosen(data, list(builtin.SIZES))
        return Inventory(builtin.CLASSES, {d: builtin.SIZES[d] for d in domains}, dict.fromkeys(domains, ""))
    if not root.is_dir():
        raise Misplaced(
            "data.folder",
            f"there is no folder {root}. Put the images there as <domain>/<class>/<image>, "
            "or name their folder with `shiftcal run --data FOLDER` or SHIFTCAL_DATA.",
        )
    try:
        for name in data.exclude:
            if not (root / name).exists():
                raise InputError(
                    f'exclude lists "{name}", which is not in {root}. Use <domain>/<class>/<file>.'
                )
        found = [domain for domain in folder.subfolders(root) if domain not in data.exclude]
        files = {
            domain: folder.list_images(root, domain, set(data.exclude)) for domain in _chosen(data, found)
        }
        classes = _classes(
            data, root, {domain: set(map(folder.class_of, names)) for domain, names in files.items()}
        )
        checksums = {}
        for domain, paths in files.items():
            with remembered(str(root / domain)) as checksum:
                checksums[domain] = digest({name: checksum(path) for name, path in paths.items()})
    except Misplaced:
        raise
    except InputError as error:
        raise Misplaced("data", error) from None
    except OSError as error:
        if root not in Path(error.filename or "").parents:
            raise
        problem = (
            f"cannot read {error.filename} ({error.strerror}). Repair it, or list it under data.exclude."
        )
        raise Misplaced("data", problem) from None
    return Inventory(classes, {domain: len(paths) for domain, paths in files.items()}, checksums)


def recorded_inventory(study: Study) -> Inventory:
    """The inventory of the study's last finished run, for work from cached features alone."""
    record = RESULTS / study.name / RECORD
    if not record.exists():
        raise InputError(f"working from features needs {record}, from the run that made them. Copy it there.")
    recorded = read_json(record)
    domains = _chosen(study.data, list(recorded["sizes"]))
    return Inventory(
        recorded["classes"], *({d: recorded[part][d] for d in domains} for part in ("sizes", "checksums"))
    )


def _chosen(data: Data, found: list[str]) -> list[str]:
    for domain in data.domains or []:
        if domain not in found:
            raise Misplaced("data.domains", unknown("domain", domain, found))
    if len(domains := sorted(data.domains or found)) < 2:
        raise Misplaced(
            "data", f"a study needs at least 2 domains, each a folder of classes, but has {domains}."
        )
    return domains


def _classes(data: Data, root: Path, by_domain: dict[str, set[str]]) -> list[str]:
    for domain, classes in by_domain.items():
        if not classes:
            raise InputError(
                f"{root / domain} has no images. Fill it, or list the others under data.domains."
            )
        for name in sorted(classes - set(data.classes or classes)):
            raise InputError(
                f'"{domain}" has the class "{name}". Add it to data.classes, rename it or exclude it.'
            )
    if len(classes_found := data.classes or folder.common_classes(by_domain)) < 2:
        raise InputError(f"a study needs at least 2 classes, but {root} has only {classes_found}.")
    return classes_found
