"""The ECL paper's simulation: points in the plane, whose class is the largest of three functions."""

from pathlib import Path

import numpy as np

CLASSES = ["0", "1", "2"]
POINTS = 400  # In each part.
SIZES = dict.fromkeys(["normal_source", "normal_target", "uniform_source", "uniform_target"], 2 * POINTS)


def sizes(root: Path, domain: str) -> tuple[int, int]:
    return POINTS, POINTS


def read(root: Path, domain: str, size: int, most: int | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point is an image of one pixel with two channels."""
    rng, shifted = np.random.default_rng(list(SIZES).index(domain)), domain.endswith("target")
    each = min(POINTS, most or POINTS)
    if domain.startswith("normal"):
        points = rng.normal(2 * shifted, np.sqrt(5), (2 * each, 2))
    else:
        points = rng.uniform(-2.5, 2.5, (2 * each, 2)) + shifted
    return points.astype(np.float32)[:, None, None], label(points), np.arange(2 * each) >= each


def label(points: np.ndarray) -> np.ndarray:
    x, y = points.T
    return np.argmax([np.sin(x) + y - 1.5, -1.5 * np.cos(x) + 0.5 * y + 1, -0.8 * x - 1.2 * np.sin(y) - 0.5], axis=0)
