"""What the study's data holds, found before any work starts."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from shiftcal.datasets.download import lacking
from shiftcal.datasets.folder import Listing, entries
from shiftcal.datasets.listing import domain_checksum, list_domains, list_images
from shiftcal.datasets.named import Dataset
from shiftcal.errors import InputError
from shiftcal.files import read_json
from shiftcal.paths import RESULTS
from shiftcal.store.hashes import remembered
from shiftcal.study.classes import common_classes
from shiftcal.study.config import Data, Misplaced, Study, at
from shiftcal.study.named import array_domains
from shiftcal.study.protocols import matching

RECORD = "data.json"  # Published with a study's results, so that it can be planned again without the images.


@dataclass(frozen=True)
class Domain:
    images: int
    checksum: str = ""  # Of its files' names, classes and contents.
    labelled: bool = True
    excluded: list[str] = field(default_factory=list)  # The entries of data.exclude that lie in it.


@dataclass(frozen=True)
class Inventory:
    classes: list[str]
    domains: dict[str, Domain]
    checkpoints: dict[str, str] = field(default_factory=dict)  # The checksum of each backbone's, by its label.
    width: int = 0  # The number of features in cached outputs.
    downloads: list[str] = field(default_factory=list)  # While any are lacking, the rest is the official account.


def data_root(data: Data) -> Path | None:
    """SHIFTCAL_DATA stands in for the study's folder or CSV file. Where the data lies is in no key."""
    if data.named and data.named.needs_no_files:
        return None
    usual = data.folder or data.csv or data.features or f"data/{data.dataset}"
    return Path(os.environ.get("SHIFTCAL_DATA") or usual).expanduser()


def take_inventory(study: Study) -> Inventory:
    data, root = study.data, data_root(study.data)
    if data.named:
        inventory = _of_named(data.named, data, root)
    else:
        assert root is not None
        inventory = (_of_outputs if data.features else _of_images)(data, root)
    for index, backbone in enumerate(study.backbones):
        if backbone.checkpoint:
            if not backbone.checkpoint.is_file():
                raise Misplaced(f"backbones[{index}].checkpoint", f"there is no file {backbone.checkpoint}.")
            names = inventory.classes
            if not study.data.classes and all(map(str.isdecimal, names)) and names != sorted(names, key=int):
                problem = (
                    "its classes may run 0, 1, 2 … or, as text, 0, 1, 10 …. List them in order under data.classes."
                )
                raise Misplaced(f"backbones[{index}].checkpoint", problem)
            with remembered(str(backbone.checkpoint)) as checksum:
                inventory.checkpoints[backbone.name] = checksum(backbone.checkpoint)
    return inventory


def recorded_inventory(study: Study) -> Inventory:
    """The inventory of the study's last finished run, for work from cached features alone."""
    record = RESULTS / study.name / RECORD
    if not record.exists():
        raise InputError(f"working from features needs {record}, from the run that made them. Copy it there.")
    found = Inventory(**read_json(record)["inventory"])
    for backbone in study.backbones:
        if backbone.checkpoint and backbone.name not in found.checkpoints:
            raise InputError(f'{record} knows no backbone "{backbone.name}". Use the label that it was run with.')
    return replace(found, domains={d: Domain(**found.domains[d]) for d in _chosen(study.data, found.domains)})  # type: ignore[arg-type]


def user_files(study: Study, inventory: Inventory) -> dict[str, str]:
    """Where the jobs find the `data`, and each file that they know by its checksum."""
    files = {inventory.checkpoints[b.name]: b.checkpoint for b in study.backbones if b.checkpoint}
    if root := data_root(study.data):
        found = _output_files(root) if study.data.features and root.is_dir() else {}
        files |= {"data": root} | {d.checksum: found[name] for name, d in inventory.domains.items() if name in found}
    return {name: str(path) for name, path in files.items()}


def _output_files(root: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for name, entry in entries(root).items():
        if Path(name).suffix.lower() in (".npz", ".safetensors", ".parquet", ".csv"):
            if (domain := Path(name).stem) in files:
                raise Misplaced("data.features", f'{root} has two files for "{domain}". Remove one.')
            files[domain] = Path(entry.path)
    return files


def _of_outputs(data: Data, root: Path) -> Inventory:
    from shiftcal.standalone.reading import read_saved

    if not root.is_dir():
        raise Misplaced("data.features", f"there is no folder {root}. Put a <domain>.npz there for each domain.")
    files = _output_files(root)
    chosen, domains, shapes, classes = _chosen(data, files), {}, {}, data.classes
    with at("data.features"), remembered(str(root)) as checksum:
        for domain in chosen:
            saved = read_saved(files[domain], classes)
            classes = classes or saved.classes
            shapes[files[domain].name] = saved.scores.shape[1], 0 if saved.features is None else saved.features.shape[1]
            domains[domain] = Domain(len(saved.scores), checksum(files[domain]), saved.labels is not None)
        if len(set(shapes.values())) > 1:
            raise InputError(f"the files must come from one model, but their classes and features number {shapes}.")
    count, width = shapes.popitem()[1]
    return Inventory(classes or [str(number) for number in range(count)], domains, width=width)


def _of_named(dataset: Dataset, data: Data, root: Path | None) -> Inventory:
    sizes = dataset.official_sizes
    chosen = _chosen(data, [*sizes, *dataset.stand_ins] if data.domains else sizes)
    with at("data.most_images"):
        matching(list(data.most_images), chosen, "domain")
    with at("data"):
        if downloads := lacking(dataset, root, chosen) if root else []:
            classes, files = [str(number) for number in range(dataset.classes)], [each.file for each in downloads]
            return Inventory(classes, {d: Domain(sizes.get(d, 1000)) for d in chosen}, downloads=files)
        if hasattr(dataset.reader, "read"):
            found = array_domains(dataset, data, root, chosen)
            return Inventory(dataset.reader.CLASSES, {domain: Domain(*facts) for domain, facts in found.items()})
    assert root is not None
    return _of_listings(data, root, chosen, chosen, dataset.modules[0])


def _of_images(data: Data, root: Path) -> Inventory:
    if data.folder and not root.is_dir():
        raise Misplaced(
            "data.folder",
            f"there is no folder {root}. Put the images there as <domain>/<class>/<image>, "
            "or name their folder with `shiftcal run --data FOLDER` or SHIFTCAL_DATA.",
        )
    if data.csv and not root.is_file():
        raise Misplaced(
            "data.csv", f"there is no file {root}. Name a CSV file with the columns path, label and domain."
        )
    with at("data"):
        found = list_domains(root)
    return _of_listings(data, root, found, _chosen(data, [domain for domain in found if domain not in data.exclude]))


def _of_listings(data: Data, root: Path, found: list[str], chosen: list[str], reader: str | None = None) -> Inventory:
    with at("data"):
        excluded = {domain: _excluded_in(root, domain, data.exclude, reader) for domain in found}
        for name in set(data.exclude).difference(*excluded.values()):
            raise InputError(f'exclude lists "{name}", which is not in {root}. Write <domain>/<class>/<file>.')
        listings = {domain: list_images(root, domain, excluded[domain], reader) for domain in chosen}
        labels = {domain: _classes_in(root, domain, listing) for domain, listing in listings.items()}
        classes = common_classes(labels, data.classes, numeric=bool(data.csv))
        if len(classes) < 2:
            raise InputError(
                f"a study needs at least 2 classes, but {root} has {classes or 'none'}. "
                "The layout is <folder>/<domain>/<class>/<image>."
            )
        files = [path for listing in listings.values() for path, _ in listing.values()]
        if absent := [f"  {path}" for path in files if not (path.is_file() and os.access(path, os.R_OK))]:
            heading = "these images are missing or cannot be read. Repair them, or list them under data.exclude:"
            raise InputError("\n".join([heading, *absent]))
    domains = {}
    for domain, listing in listings.items():
        with remembered(str(root / domain)) as checksum:
            checksums = {name: checksum(path) for name, (path, _) in listing.items()}
        domains[domain] = Domain(
            len(listing), domain_checksum(listing, checksums), bool(labels[domain]), excluded[domain]
        )
    return Inventory(classes, domains)


def _chosen(data: Data, found: list[str] | dict) -> list[str]:
    with at("data.domains"):
        domains = sorted(matching(data.domains, found, "domain") if data.domains else found)
    if len(domains) < 2:
        raise Misplaced(
            "data",
            f"a study needs at least 2 domains, but has {domains}. The layout is <folder>/<domain>/<class>/<image>.",
        )
    return domains


def _excluded_in(root: Path, domain: str, exclude: list[str], reader: str | None) -> list[str]:
    if not exclude:
        return []
    names = set(list_images(root, domain, (), reader))
    folders = {str(parent) for name in names for parent in PurePosixPath(name).parents[:-1]} if root.is_dir() else set()
    return sorted({domain, *names, *folders}.intersection(exclude))


def _classes_in(root: Path, domain: str, listing: Listing) -> set[str]:
    if not listing:
        raise InputError(f'"{domain}" in {root} has no images. Fill it, or list the others under data.domains.')
    classes = {label for _, label in listing.values()}
    if "" in classes and len(classes) > 1:
        stray = next(name for name, (_, label) in listing.items() if not label)
        raise InputError(
            f'{stray} has no class, but others in "{domain}" do. Give it one, or list it under data.exclude.'
        )
    return classes - {""}
