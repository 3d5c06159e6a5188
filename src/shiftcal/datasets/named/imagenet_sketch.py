"""ImageNet, whose validation set is its small part, and ImageNet-Sketch."""

from pathlib import Path

import numpy as np

from shiftcal.datasets.folder import Listing, images_in

ALIKE = 0.95  # The correlation of two thumbnails above which they show the same picture.


def needs(root: Path, domain: str) -> list[Path]:
    return [root / "imagenet/train", root / "imagenet/val"] if domain == "imagenet" else [root / "sketch"]


def list_images(root: Path, domain: str) -> Listing:
    listings = (images_in(folder, folder.relative_to(root).as_posix()) for folder in needs(root, domain))
    return {name: image for listing in listings for name, image in listing.items()}


def describe(names: list[str], labels: np.ndarray, images: np.ndarray) -> dict[str, np.ndarray]:
    if names[0].startswith("imagenet/"):
        return {"small": np.array([name.startswith("imagenet/val/") for name in names])}
    # Small classes were padded with mirrored and turned copies, which must stay on one side of the split.
    original = np.arange(len(labels))
    for rows in (np.flatnonzero(labels == label) for label in np.unique(labels)):
        original[rows] = rows[first_copies(images[rows])]
    return {"original": original}


def first_copies(images: np.ndarray) -> np.ndarray:
    """For each image, the first that it matches once mirrored or turned by quarters."""
    from PIL import Image
    from scipy.sparse.csgraph import connected_components

    small = np.array([Image.fromarray(image).convert("L").resize((16, 16)) for image in images], float)
    small -= small.mean(axis=(1, 2), keepdims=True)
    small /= np.linalg.norm(small, axis=(1, 2), keepdims=True).clip(min=1e-9)
    views = [np.rot90(view, turns, (1, 2)) for view in (small, small[:, ::-1]) for turns in range(4)]
    group = connected_components(np.einsum("ahw,vbhw->vab", small, views, optimize=True).max(axis=0) > ALIKE)[1]
    return np.unique(group, return_index=True)[1][group]
