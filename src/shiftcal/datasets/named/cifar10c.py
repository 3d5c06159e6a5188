"""CIFAR-10-C as the CaliGen paper makes it from CIFAR-10. The public archive of that name is another data set.

`clean` and `<corruption>-<level>` are the 76 evaluated domains: their large part is the test set. The `train-…`
domains are for sources and calibration. Every part but the test set is made of training images used nowhere else.
"""

from functools import cache
from pathlib import Path

import numpy as np

from shiftcal.datasets.corruptions import CORRUPTIONS, corrupt
from shiftcal.datasets.folder import images_in, subfolders
from shiftcal.datasets.parts import Domain, Part, at_most, from_folder, joined
from shiftcal.errors import InputError

CLASSES = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
SEEN = ["gaussian_noise", "brightness", "pixelate", "gaussian_blur", "fog", "contrast", "elastic_transform", "saturate"]
TESTED = ["clean", *(f"{name}-{level}" for name in sorted(CORRUPTIONS) for level in range(1, 6))]
SIZES = dict.fromkeys(TESTED, 10_200) | {"train-clean": 27_000} | {f"train-{name}": 400 for name in SEEN}
SETS_ASIDE = 116  # As the authors do, though most are never used.
BATCHES = "cifar-10-batches-py"


def needs(root: Path, domain: str) -> list[Path]:
    """The official archive, unpacked; or train/ and test/ with a folder of images for each class."""
    if (root / "train").is_dir() and (root / "test").is_dir():
        return [root / "train", root / "test"]
    return [root if root.name == BATCHES else root / BATCHES]


def sizes(root: Path, domain: str) -> tuple[int, int]:
    train, test = _counts(root)
    each = 10 * _per_class(train)
    return test if domain in TESTED else train - SETS_ASIDE * each if domain == "train-clean" else each, each


def read(root: Path, domain: str, size: int, most: int | None) -> Domain:
    (images, labels), test = _pictures(root)
    each, number = _per_class(len(labels)), list(SIZES).index(domain)
    if np.bincount(labels, minlength=10).min() <= SETS_ASIDE * each:
        raise InputError(f"{root} needs more than {SETS_ASIDE * each} training images of each class.")
    rank = np.empty(len(labels), int)
    for label in range(10):
        rank[labels == label] = np.random.default_rng(label).permutation((labels == label).sum())

    def take(chosen: np.ndarray) -> Part:
        return images[chosen], labels[chosen]

    name, _, level = domain.removeprefix("train-").partition("-")
    if domain in TESTED:
        large = test
    else:
        large = take(rank // each >= SETS_ASIDE if name == "clean" else rank // each == len(SIZES) + SEEN.index(name))
    parts = [at_most(part, most) for part in (large, take(rank // each == number))]
    if name != "clean":
        rng = np.random.default_rng(number)
        parts = [(corrupt(pixels, name, int(level or 1), rng), truth) for pixels, truth in parts]
    return joined(parts[0], parts[1], size)


def _per_class(train: int) -> int:
    """The images of each class in one set: 20, in the official data."""
    return max(1, train // 2500)


@cache
def _counts(root: Path) -> list[int]:
    folders = needs(root, "")
    return [len(images_in(folder, "")) for folder in folders] if folders[1:] else [50_000, 10_000]


@cache
def _pictures(root: Path) -> list[Part]:
    if (folders := needs(root, ""))[1:]:
        if (found := list(subfolders(folders[0]))) != CLASSES:
            raise InputError(f"{folders[0]} has the classes {found}, where CIFAR-10 has {CLASSES}.")
        return [from_folder(folder, CLASSES, 32) for folder in folders]
    from torchvision.datasets import CIFAR10

    try:  # It checks each file's official MD5 before it unpickles any.
        sets = [CIFAR10(folders[0].parent, train) for train in (True, False)]
    except RuntimeError:
        raise InputError(f"{folders[0]} is not the official CIFAR-10, so it was not unpickled. Replace it.") from None
    return [(each.data, np.array(each.targets)) for each in sets]
