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
TINY = 1e-300
LAST_STEP = 2e-3  # What is left after a step of Newton's is about its square.


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] >= bounds[1]:
        raise ValueError("the lower bound must come first, and be below the upper")
    return bounds


Bounds = Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(_ordered)]


def fit_temperature(logits: Tensor, labels: Tensor, bounds: Bounds = BOUNDS, weights: Tensor | None = None) -> float:
    """The T that minimises the (weighted) NLL of softmax(logits / T).

    There the labels' logits fall as far short of the top ones as the softmax expects. What it expects is nearly a
    power of β = 1/T, so Newton's method on both logarithms, kept inside a shrinking bracket, needs about three passes.
    """
    top = logits.amax(dim=1, keepdim=True)
    weights = torch.ones(len(logits), dtype=torch.float64) if weights is None else weights.double()
    shortfall = float(weights @ (top - logits.gather(1, labels[:, None]))[:, 0].double())
    if shortfall == 0 and bool((logits < top).any()):
        return bounds[0]  # Every prediction is right, so sharper is always better.

    rows = max(1, BLOCK // logits.shape[1])
    blocks = list(zip(logits.split(rows), top.split(rows), strict=True))

    def expected_shortfall(beta: float) -> tuple[float, float]:
        """And the power of β by which it falls."""
        moments = []
        for block, block_top in blocks:
            # Lower ones add nothing, are slow as subnormal results, and would overflow if a class is masked.
            z = (block - block_top).mul_(beta).clamp_(min=-60)
            mass = z.exp()
            moments.append(torch.stack([mass.sum(1), mass.mul_(z).sum(1), mass.mul_(z).sum(1)]))
        total, first, second = torch.cat(moments, dim=1).double()
        mean = first / total
        expected = max(-float(weights @ mean), TINY)
        return expected / beta, float(weights @ (second / total - mean * mean)) / expected

    least, most = 1 / bounds[1], 1 / bounds[0]
    low, high = 0.0, math.inf  # The minimum lies between these.
    beta = min(max(1.0, least), most)
    for _ in range(100):
        expected, power = expected_shortfall(beta)
        if power <= 0:  # Every class is alike, at any temperature.
            break
        excess = math.log(expected) - math.log(max(shortfall, TINY))
        if beta == (least if excess < 0 else most):
            return bounds[1] if excess < 0 else bounds[0]
        low, high = (low, beta) if excess < 0 else (beta, high)
        step = excess / max(power, abs(excess) / 1.5)  # A flat tail must not throw it far.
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
