"""Kernel ridge regression (Gaussian), in the span of some landmarks."""

from typing import Any

import torch
from torch import Tensor

from shiftcal.calibrators.discriminant import all_but_each
from shiftcal.calibrators.views import squared_distances

RIDGE = 0.3
CHUNK = 4096

Kernel = dict[str, Any]


def fit_kernels(points: Tensor, truth: Tensor, landmarks: Tensor, parts: list[Tensor]) -> list[Kernel]:
    """On all the rows, and then on all but each part. It is exact if every point is a landmark."""
    distances = squared_distances(landmarks, landmarks)
    width, eye = float(distances.mean().clamp(min=1e-9)), torch.eye(len(landmarks))
    root = torch.linalg.cholesky((distances.double() / -width).exp() + 0.01 * eye).float()
    mapped = torch.empty(len(points), len(landmarks))
    for some, place in zip(points.split(CHUNK), mapped.split(CHUNK), strict=True):
        similarity = (squared_distances(some, landmarks) / -width).exp()
        place.copy_(torch.linalg.solve_triangular(root.T, similarity, upper=True, left=False))

    def totals(rows: Tensor | slice) -> list[Tensor]:
        own = mapped[rows]
        return [own.T @ own, own.T @ truth[rows]]

    solved = (torch.linalg.solve(squares + RIDGE * eye, sums) for squares, sums in all_but_each(totals, parts))
    weights = (torch.linalg.solve_triangular(root.T, each, upper=True).contiguous() for each in solved)
    return [{"landmarks": landmarks, "width": width, "weights": each} for each in weights]


def regressed(kernel: Kernel, points: Tensor) -> tuple[Tensor, Tensor]:
    """The estimates, and the squared distances to the landmarks, in the points' precision."""
    distances = squared_distances(points, kernel["landmarks"].to(points))
    return (distances / -kernel["width"]).exp() @ kernel["weights"].to(points), distances
