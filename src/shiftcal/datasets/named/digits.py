"""MNIST, USPS and SVHN, laid out as torchvision leaves them. The official test sets are the small parts."""

import bz2
from pathlib import Path

import numpy as np

from shiftcal.datasets.folder import images_in
from shiftcal.datasets.parts import Domain, Part, at_most, from_folder, joined

CLASSES = [str(digit) for digit in range(10)]
FILES = {
    "mnist": [
        f"MNIST/raw/{part}-{kind}-ubyte" for kind in ("labels-idx1", "images-idx3") for part in ("train", "t10k")
    ],
    "usps": ["usps.bz2", "usps.t.bz2"],
    "svhn": ["train_32x32.mat", "test_32x32.mat"],
    "svhn_crops": ["svhn_crops/train", "svhn_crops/test"],
}


def needs(root: Path, domain: str) -> list[Path]:
    return [root / name for name in FILES[domain]]


def sizes(root: Path, domain: str) -> list[int]:
    return [_count(domain, path) for path in needs(root, domain)[:2]]


def read(root: Path, domain: str, size: int, most: int | None) -> Domain:
    large, small = (at_most(_part(root, domain, train), most) for train in (True, False))
    return joined(large, small, size)


def _count(domain: str, path: Path) -> int:
    if domain == "mnist":
        return path.stat().st_size - 8  # A header, then a byte for each label.
    if domain == "usps":
        return len(bz2.decompress(path.read_bytes()).splitlines())
    if domain == "svhn":
        from scipy.io import whosmat

        return next(shape[0] for name, shape, _ in whosmat(path) if name == "y")
    return len(images_in(path, ""))


def _part(root: Path, domain: str, train: bool) -> Part:
    path = needs(root, domain)[not train]
    if domain == "svhn_crops":
        return from_folder(path, CLASSES, 32)
    if domain == "svhn":
        from scipy.io import loadmat

        content = loadmat(path)
        return np.moveaxis(content["X"], 3, 0), content["y"][:, 0] % 10  # Zero is stored as 10.
    from torchvision.datasets import MNIST, USPS

    loaded = (MNIST if domain == "mnist" else USPS)(root, train)
    return np.asarray(loaded.data), np.asarray(loaded.targets)
