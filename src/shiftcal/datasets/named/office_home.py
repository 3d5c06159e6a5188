"""Office-Home. The official archive has "Real World", and most copies "Real_World" or "RealWorld"."""

from pathlib import Path

from shiftcal.datasets.folder import Listing, first_folder, images_in


def needs(root: Path, domain: str) -> list[Path]:
    tops = "OfficeHomeDataset_10072016", ""
    return [first_folder(root / top / domain.replace(" ", space) for top in tops for space in (" ", "_", ""))]


def list_images(root: Path, domain: str) -> Listing:
    return images_in(needs(root, domain)[0], domain)
