"""Fifteen corruptions of Hendrycks and Dietterich (2019), with the strengths of the CaliGen paper's released code.

Those are ImageNet-C's, but milder for impulse noise and their own for the elastic transform. Each function takes
N × side × side × 3 values in 0 … 1, a generator, and one level's strength.
"""

from collections.abc import Callable
from functools import cache
from io import BytesIO
from typing import Any

import numpy as np
from numpy.random import Generator
from PIL import Image

Pixels = np.ndarray
CORRUPTIONS: dict[str, tuple[Callable[..., Pixels], tuple]] = {}
CHUNK = 500  # Images in floating point at once.
FOG_MAPS, FOG_SIDE = 256, 512


def corrupt(images: np.ndarray, name: str, level: int, rng: Generator) -> np.ndarray:
    """From uint8 to uint8, at a level from 1 to 5."""
    function, strengths = CORRUPTIONS[name]
    chunks = (images[start : start + CHUNK] / 255 for start in range(0, len(images), CHUNK))
    return np.concatenate([_bytes(function(chunk, rng, strengths[level - 1])) for chunk in chunks])


def _levels(*strengths: Any) -> Callable[[Callable[..., Pixels]], None]:
    return lambda function: CORRUPTIONS.update({function.__name__: (function, strengths)})


def _bytes(x: Pixels) -> np.ndarray:
    return (255 * x.clip(0, 1)).round().astype(np.uint8)


def _both_ways(matrix: np.ndarray, x: Pixels) -> Pixels:
    """The same linear map along the columns and along the rows."""
    return np.einsum("ah,bw,nhwc->nabc", matrix, matrix, x, optimize=True)


def _blurred(x: Pixels, sigma: float, mode: str = "nearest", truncate: float = 4) -> Pixels:
    from scipy.ndimage import gaussian_filter1d

    return _both_ways(gaussian_filter1d(np.eye(x.shape[1]), sigma, axis=0, mode=mode, truncate=truncate), x)


def _each_with_pillow(x: Pixels, change: Callable[[Image.Image], Image.Image]) -> Pixels:
    return np.stack([np.asarray(change(Image.fromarray(image))) for image in _bytes(x)]) / 255


def _in_hsv(x: Pixels, channel: int, scale: float, offset: float) -> Pixels:
    from matplotlib.colors import hsv_to_rgb, rgb_to_hsv

    hsv = rgb_to_hsv(x)
    hsv[..., channel] = (scale * hsv[..., channel] + offset).clip(0, 1)
    return hsv_to_rgb(hsv)


@_levels(0.08, 0.12, 0.18, 0.26, 0.38)
def gaussian_noise(x: Pixels, rng: Generator, sigma: float) -> Pixels:
    return rng.normal(x, sigma)


@_levels(60, 25, 12, 5, 3)
def shot_noise(x: Pixels, rng: Generator, photons: int) -> Pixels:
    return rng.poisson(x * photons) / photons


@_levels(0.01, 0.03, 0.06, 0.09, 0.12)
def impulse_noise(x: Pixels, rng: Generator, share: float) -> Pixels:
    chance = rng.random(x.shape)
    return np.where(chance < share, chance < share / 2, x)


@_levels(0.15, 0.2, 0.35, 0.45, 0.6)
def speckle_noise(x: Pixels, rng: Generator, sigma: float) -> Pixels:
    return x * rng.normal(1, sigma, x.shape)


@_levels(1, 2, 3, 4, 6)
def gaussian_blur(x: Pixels, rng: Generator, sigma: float) -> Pixels:
    return _blurred(x, sigma)


@_levels((3, 0.1), (4, 0.5), (6, 0.5), (8, 0.5), (10, 0.5))
def defocus_blur(x: Pixels, rng: Generator, strength: tuple[int, float]) -> Pixels:
    from scipy.ndimage import gaussian_filter
    from scipy.signal import fftconvolve

    radius, softness = strength
    reach = max(radius, 8)
    disc = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) <= radius
    kernel = gaussian_filter(disc / disc.sum(), softness, mode="mirror", radius=1 if radius <= 8 else 2)
    padded = np.pad(x, [(0, 0), (reach, reach), (reach, reach), (0, 0)], "reflect")
    return fftconvolve(padded, kernel[None, :, :, None], "valid", axes=(1, 2))


@_levels((0.7, 1, 2), (0.9, 2, 1), (1, 2, 3), (1.1, 3, 2), (1.5, 4, 2))
def glass_blur(x: Pixels, rng: Generator, strength: tuple[float, int, int]) -> Pixels:
    """Each pixel in turn takes a neighbour's colour. The original means to swap the two, but its code copies."""
    sigma, reach, passes = strength
    x, images = np.floor(255 * _blurred(x, sigma) + 1e-9) / 255, np.arange(len(x))
    backwards = range(x.shape[1] - reach, reach, -1)
    for row, column in [(row, column) for row in backwards for column in backwards] * passes:
        down, right = rng.integers(-reach, reach, (2, len(x)))
        x[:, row, column] = x[images, row + down, column + right]
    return _blurred(x, sigma)


@_levels((0.01, 12), (0.01, 16), (0.02, 11), (0.02, 13), (0.03, 11))
def zoom_blur(x: Pixels, rng: Generator, strength: tuple[float, int]) -> Pixels:
    from scipy.ndimage import zoom

    (step, count), side, total = strength, x.shape[1], x.copy()
    for factor in 1 + step * np.arange(count):
        kept = int(np.ceil(side / factor))
        stretched = zoom(np.eye(side)[(side - kept) // 2 :][:kept], (factor, 1), order=1)
        total += _both_ways(stretched[(len(stretched) - side) // 2 :][:side], x)
    return total / (count + 1)


@_levels((1.5, 2), (2, 2), (2.5, 1.7), (2.5, 1.5), (3, 1.4))
def fog(x: Pixels, rng: Generator, strength: tuple[float, float]) -> Pixels:
    """The original makes a large map for every image and keeps one corner. Here each draws from a pool of corners."""
    density, decay = strength
    clouds = _clouds(decay, x.shape[1])[rng.integers(FOG_MAPS, size=len(x)), :, :, None]
    brightest = x.max(axis=(1, 2, 3), keepdims=True)
    return (x + density * clouds) * brightest / (brightest + density)


@cache
def _clouds(decay: float, side: int) -> np.ndarray:
    """Corners of periodic diamond-square fractals, each scaled to 0 … 1 as a whole."""
    rng, corners = np.random.default_rng(0), []
    for _ in range(FOG_MAPS):
        grid, spread = np.zeros((1, 1)), 1.0
        while len(grid) < FOG_SIDE:
            noise = rng.uniform(-spread, spread, (3, *grid.shape))
            across, down = grid + np.roll(grid, -1, 1), grid + np.roll(grid, -1, 0)
            centres = (across + np.roll(across, -1, 0)) / 4 + noise[0]
            finer = np.empty((2 * len(grid),) * 2)
            finer[::2, ::2], finer[1::2, 1::2] = grid, centres
            finer[::2, 1::2] = (across + centres + np.roll(centres, 1, 0)) / 4 + noise[1]
            finer[1::2, ::2] = (down + centres + np.roll(centres, 1, 1)) / 4 + noise[2]
            grid, spread = finer, spread / decay**2
        corners.append((grid[:side, :side] - grid.min()) / np.ptp(grid))
    return np.stack(corners)


@_levels(0.1, 0.2, 0.3, 0.4, 0.5)
def brightness(x: Pixels, rng: Generator, offset: float) -> Pixels:
    return _in_hsv(x, 2, 1, offset)


@_levels((0.3, 0), (0.1, 0), (2, 0), (5, 0.1), (20, 0.2))
def saturate(x: Pixels, rng: Generator, strength: tuple[float, float]) -> Pixels:
    return _in_hsv(x, 1, *strength)


@_levels(0.4, 0.3, 0.2, 0.1, 0.05)
def contrast(x: Pixels, rng: Generator, share: float) -> Pixels:
    return share * x + (1 - share) * x.mean(axis=(1, 2), keepdims=True)


@_levels(*((2.44 * odd, 24.4 * odd, 1.952 + 0.488 * odd) for odd in (1, 3, 5, 7, 9)))
def elastic_transform(x: Pixels, rng: Generator, strength: tuple[float, float, float]) -> Pixels:
    """An affine map that moves three points by up to `jitter` pixels, then a smooth random displacement."""
    from scipy.ndimage import map_coordinates

    (scale, sigma, jitter), (count, side, _, _) = strength, x.shape
    grid = np.moveaxis(np.indices((side, side)), 0, -1)
    points = side // 2 + side // 3 * np.array([[1, 1], [-1, 1], [-1, -1]])
    moved = np.dstack([points + rng.uniform(-jitter, jitter, (count, 3, 2)), np.ones((count, 3))])
    back = np.linalg.solve(moved, points[None])
    affine = grid @ back[:, None, :2] + back[:, None, 2:]
    smooth = grid + scale * _blurred(rng.uniform(-1, 1, (count, side, side, 2)), sigma, "reflect", truncate=3)
    for places, mode in ((affine, "mirror"), (smooth, "reflect")):
        where = np.stack([np.broadcast_to(np.arange(count)[:, None, None], x.shape[:3]), *np.moveaxis(places, -1, 0)])
        x = np.stack([map_coordinates(x[..., channel], where, order=1, mode=mode) for channel in range(3)], axis=-1)
    return x


@_levels(0.6, 0.5, 0.4, 0.3, 0.25)
def pixelate(x: Pixels, rng: Generator, share: float) -> Pixels:
    """With Pillow's default, bicubic, as in the CaliGen code. ImageNet-C's own uses a box filter."""
    return _each_with_pillow(x, lambda image: image.resize((int(share * image.width),) * 2).resize(image.size))


@_levels(25, 18, 15, 10, 7)
def jpeg_compression(x: Pixels, rng: Generator, quality: int) -> Pixels:
    def compressed(image: Image.Image) -> Image.Image:
        image.save(file := BytesIO(), "JPEG", quality=quality)
        return Image.open(file)

    return _each_with_pillow(x, compressed)
