"""For data sets that come as arrays, with a split of their own."""

from pathlib import Path

import numpy as np
from PIL import Image

from shiftcal.datasets.decoding import decode
from shiftcal.datasets.folder import images_in
from shiftcal.errors import InputError

Part = tuple[np.ndarray, np.ndarray]  # Images and labels.
Domain = tuple[np.ndarray, np.ndarray, np.ndarray | None]  # Those, and the mask of the small part.


def at_most(part: Part, most: int | None) -> Part:
    """A seeded sample, in the part's own order."""
    rows = np.sort(np.random.default_rng(0).permutation(len(part[1]))[:most])
    return part[0][rows], part[1][rows]


def joined(large: Part, small: Part, size: int) -> Domain:
    """Both parts as one domain of RGB images of this size."""

    def resized(image: np.ndarray) -> np.ndarray:
        return np.asarray(Image.fromarray(image).resize((size, size), Image.Resampling.BILINEAR).convert("RGB"))

    images = np.stack([resized(image) for part in (large, small) for image in part[0]])
    return images, np.concatenate([large[1], small[1]]).astype(np.int64), np.arange(len(images)) >= len(large[1])


def from_folder(folder: Path, classes: list[str], size: int) -> Part:
    images, labels = [], []
    for file, label in images_in(folder, folder.name).values():
        try:
            images.append(decode(file.read_bytes(), size))
            labels.append(classes.index(label))
        except Exception:  # Pillow's decoders raise a dozen kinds.
            raise InputError(f"{file} is not a readable image in one of the folders {classes}. Remove it.") from None
    return np.stack(images), np.array(labels)
