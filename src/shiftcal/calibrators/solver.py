"""Finding a temperature. Every temperature method goes through one of these two functions."""

import math
from collections.abc import Callable
from typing import Annotated

import numpy as np
import torch
from pydantic import AfterValidator, PositiveFloat
from torch import Tensor

BOUNDS = (0.05, 200.0)  # Separable data would drive T to zero, and data worse than chance to infinity.
BLOCK = 2**17  # Logits in one block: its temporaries stay in the cache.
LAST_STEP = 2e-3  # What is left after a step of Newton's is about its square.


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] >= bounds[1]:
        raise ValueError("the lower bound must come first, and be below the upper")
    return bounds


Bounds = Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(_ordered)]


def fit_temperature(logits: Tensor, labels: Tensor, bounds: Bounds = BOUNDS, weights: Tensor | None = None) -> float:
    """The T that minimises the (weighted) NLL of softmax(logits / T).

    The NLL is convex in β = 1/T, with slope E[z] − z_label and curvature Var[z] under the softmax,
    so Newton's method, kept inside a shrinking bracket, needs only a few passes.
    """
    top = logits.amax(dim=1, keepdim=True)
    weights = torch.ones(len(logits), dtype=torch.float64) if weights is None else weights.double()
    shortfall = float(weights @ (top - logits.gather(1, labels[:, None]))[:, 0].double())
    if shortfall == 0 and bool((logits < top).any()):
        return bounds[0]  # Every prediction is right, so sharper is always better.

    rows = max(1, BLOCK // logits.shape[1])
    blocks = list(zip(logits.split(rows), top.split(rows), strict=True))

    def slope_and_curvature(beta: float) -> tuple[float, float]:
        moments = []
        for block, block_top in blocks:
            z = block - block_top
            mass = (z * beta).clamp_(min=-60).exp_()  # Subnormal results are slow and add nothing.
            moments.append(torch.stack([mass.sum(1), mass.mul_(z).sum(1), mass.mul_(z).sum(1)]))
        total, first, second = torch.cat(moments, dim=1).double()
        mean = first / total
        return float(weights @ mean) + shortfall, float(weights @ (second / total - mean * mean))

    least, most = 1 / bounds[1], 1 / bounds[0]
    low, high = 0.0, math.inf  # The minimum lies between these.
    beta = min(max(1.0, least), most)
    for _ in range(100):
        slope, curvature = slope_and_curvature(beta)
        if slope == 0:
            break
        if beta == (least if slope > 0 else most):
            return bounds[1] if slope > 0 else bounds[0]
        low, high = (low, beta) if slope > 0 else (beta, high)
        # The step is taken in log β, where a flat tail cannot throw it far.
        step = -slope / max(curvature * beta, abs(slope) / 1.5)
        proposal = beta * math.exp(step)
        if abs(step) > LAST_STEP and not low < proposal < high:
            proposal = math.sqrt(low * high)
        beta = min(max(proposal, least), most)
        if abs(step) <= LAST_STEP or high - low <= 1e-7 * beta:
            break
    return 1 / beta


def search_temperature(loss: Callable[[float], float | Tensor], bounds: Bounds = BOUNDS) -> float:
    """The T that minimises any loss, convex or not: ever finer grids in log T around the best point."""
    grid = np.geomspace(*bounds, 41)
    for _ in range(10):
        values = np.array([float(loss(float(temperature))) for temperature in grid])
        tied = np.flatnonzero(values == np.nanmin(values))
        best = tied[np.abs(np.log(grid[tied])).argmin()]  # On a plateau, change the model least.
        temperature = float(grid[best])
        below, above = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
        grid = np.unique([*np.geomspace(below, temperature, 4), *np.geomspace(temperature, above, 4)])
    return temperature
