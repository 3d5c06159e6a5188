"""A domain's images, whether laid out in folders, listed in a CSV file, or found by a named data set's reader."""

from collections.abc import Callable, Collection, Iterable
from importlib import import_module
from pathlib import Path, PurePosixPath

from shiftcal.datasets import folder, table
from shiftcal.datasets.folder import Listing
from shiftcal.store.keys import digest


def list_domains(root: Path) -> list[str]:
    return list(folder.subfolders(root)) if root.is_dir() else sorted(table.read_table(root))


def list_images(root: Path, domain: str, exclude: Collection[str], reader: str | None = None) -> Listing:
    if reader:
        listing = import_module(reader).list_images(root, domain)
        return {name: image for name, image in listing.items() if not (exclude and _lies_in(name, exclude))}
    if root.is_dir():
        return folder.images_in(folder.subfolders(root)[domain], domain, set(exclude))
    return {name: image for name, image in table.read_table(root)[domain].items() if name not in exclude}


def domain_checksum(listing: Listing, checksums: dict[str, str]) -> str:
    """Of every image's name, class and content."""
    return digest({name: [label, checksums[name]] for name, (_, label) in listing.items()})


def files_checksum(paths: Iterable[Path], checksum: Callable[[Path], str]) -> str:
    """Of these files, and of all that lies in these folders."""
    listings = (folder.files_in(path) if path.is_dir() else {"": path} for path in paths)
    return digest([{name: checksum(file) for name, file in listing.items()} for listing in listings])


def _lies_in(name: str, places: Collection[str]) -> bool:
    return any(str(place) in places for place in (name, *PurePosixPath(name).parents))
