"""The user's images, whether laid out in folders or listed in a CSV file."""

from collections.abc import Collection
from pathlib import Path

from shiftcal.datasets import folder, table
from shiftcal.store.keys import digest

# Each image's file and class, by the name that reports and `exclude` know it by. "" means unlabelled.
Listing = dict[str, tuple[Path, str]]


def list_domains(root: Path) -> list[str]:
    return list(folder.subfolders(root)) if root.is_dir() else sorted(table.read_table(root))


def list_images(root: Path, domain: str, exclude: Collection[str]) -> Listing:
    if root.is_dir():
        return folder.list_images(root, domain, set(exclude))
    return {name: image for name, image in table.read_table(root)[domain].items() if name not in exclude}


def domain_checksum(listing: Listing, checksums: dict[str, str]) -> str:
    """Of every image's name, class and content."""
    return digest({name: [label, checksums[name]] for name, (_, label) in listing.items()})
