"""PACS, in any of the layouts that it is passed around in."""

from pathlib import Path

from shiftcal.datasets.folder import Listing, first_folder, images_in

BLANK = "sketch/dog/n02103406_4068-1.png"  # It decodes, but shows the word ERROR.


def needs(root: Path, domain: str) -> list[Path]:
    return [first_folder(root / top / domain for top in ("kfold", "", "PACS", "images"))]


def list_images(root: Path, domain: str) -> Listing:
    return images_in(needs(root, domain)[0], domain, {BLANK})
