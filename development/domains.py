"""The images that `auto` is developed on: digits and CIFAR-10, in many styles. No two domains share an image."""

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from shiftcal.datasets.corruptions import corrupt
from shiftcal.datasets.named import cifar10c, digits, pip_digits

SIDE = 32
USUAL, ROOMY = 1000, 4000  # Images in a domain. Only a roomy one can train a network from nothing.

STYLES = {
    "sketch": lambda image, rng: ImageOps.invert(
        ImageOps.autocontrast(image.convert("L").filter(ImageFilter.FIND_EDGES))
    ),
    "cartoon": lambda image, rng: ImageOps.posterize(image.filter(ImageFilter.MedianFilter(3)), 2),
    "grey": lambda image, rng: image.convert("L"),
    "negative": lambda image, rng: ImageOps.invert(image),
    "recoloured": lambda image, rng: Image.merge("RGB", image.split()[::-1]),
    "tilted": lambda image, rng: image.rotate(rng.uniform(-35, 35), Image.Resampling.BILINEAR),
    "near": lambda image, rng: ImageOps.crop(image, 5).resize(image.size),
    "far": lambda image, rng: ImageOps.expand(image, 6).resize(image.size),
    "bold": lambda image, rng: image.filter(ImageFilter.MaxFilter(3)),
    "tinted": lambda image, rng: ImageOps.colorize(
        image.convert("L"), *map(tuple, rng.integers(0, 140, (2, 3)) + np.array([[0], [115]]))
    ),
}

# Each family's originals, with the changes that make their domains. A + marks a roomy one.
FAMILIES = {
    "cifar": {
        "cifar": "clean+ cartoon+ tilted+ gaussian_noise-1+ contrast-1+ sketch grey negative recoloured near far bold"
        " tinted brightness-2 brightness-5 contrast-3 defocus_blur-1 elastic_transform-2 elastic_transform-4 fog-1"
        " fog-4 gaussian_blur-1 gaussian_blur-2 glass_blur-2 impulse_noise-3 jpeg_compression-3 pixelate-2 pixelate-4"
        " saturate-4 shot_noise-2 speckle_noise-4 zoom_blur-4"
    },
    "digits": {
        "mnist": "clean+ tinted+ tilted+ sketch negative near far bold shot_noise-5 impulse_noise-5 fog-2"
        " gaussian_blur-2 elastic_transform-4 contrast-2",
        "usps": "clean+ far tilted gaussian_noise-4",
        "uci": "clean",
        "svhn_crops": "clean",
    },
}


def domains(family, root):
    """Each domain's images and labels, in a seeded order."""
    made, rng = {}, np.random.default_rng(0)
    for original, changes in FAMILIES[family].items():
        images, labels = _originals(original, root)
        unused = rng.permutation(len(labels))
        for change in changes.split():
            rows, unused = np.split(unused, [ROOMY if change.endswith("+") else USUAL])
            made[f"{original} {change.rstrip('+')}"] = _changed(images[rows], change.rstrip("+"), rng), labels[rows]
    return made


def _originals(name, root):
    if name == "cifar":
        return cifar10c._pictures(root / "cifar10_jpeg")[0]
    return (pip_digits if name == "uci" else digits).read(root, name, SIDE, 30_000)[:2]


def _changed(images, change, rng):
    name, _, level = change.partition("-")
    if level:
        return corrupt(images, name, int(level), rng)
    if name == "clean":
        return images
    return np.stack([STYLES[name](Image.fromarray(image), rng).convert("RGB") for image in images])
