"""Measurements of ECL's two theorems, in the top-label paradigm, on real logits.

Each result is a list: the value, then its bootstrap replicates.
"""

import numpy as np
import torch
from torch import Tensor

from shiftcal.losses.ecl import ECLoss

BATCH, WARM_UP, BATCHES = 100, 20, 400
SIZES, REPEATS = (100, 400, 1600, 6400), 40
REPLICATES = 200

Pool = tuple[Tensor, Tensor]  # A domain's logits, and the chance that each prediction is right.


def gradient_cosines(source: Pool, target: Pool, seed: int = 0) -> dict[str, list[float]]:
    """Between the mean mini-batch gradient and each form's full one, for a scale and a bias on every logit."""
    rng, classes = np.random.default_rng(seed), source[0].shape[1]
    line = torch.stack([torch.ones(classes), torch.zeros(classes)]).requires_grad_()

    def gradient(loss: ECLoss, source: Pool, target: Pool) -> np.ndarray:
        value = loss(source[0] * line[0] + line[1], target[0] * line[0] + line[1], source[1], target[1])
        return torch.autograd.grad(value, line)[0].flatten().double().numpy()

    loss = ECLoss("top_label", classes)
    steps = [gradient(loss, _draw(source, BATCH, rng), _draw(target, BATCH, rng)) for _ in range(WARM_UP + BATCHES)]
    means = _resampled_means(np.array(steps[WARM_UP:]), rng)
    # That form sums over its samples, so its full batch needs as many of each domain, as a mini-batch has.
    even = (_draw(pool, BATCH * BATCHES // 4, rng) for pool in (source, target))
    references = {"to_direct": gradient(ECLoss("top_label", classes, form="direct"), source, target)}
    references["to_own"] = gradient(loss, *even)
    return {
        name: (means @ full / (np.linalg.norm(means, axis=1) * np.linalg.norm(full)).clip(min=1e-300)).tolist()
        for name, full in references.items()
    }


def convergence_slope(source: Pool, target: Pool, seed: int = 0) -> list[float]:
    """Of the log RMS error of the direct form on log n, with the whole pools as the truth."""
    rng, loss = np.random.default_rng(seed), ECLoss("top_label", source[0].shape[1], form="direct")

    def estimate(source: Pool, target: Pool) -> float:
        return float(loss(source[0], target[0], source[1], target[1]))

    values = [[estimate(_draw(source, n, rng), _draw(target, n, rng)) for n in SIZES] for _ in range(REPEATS)]
    squares = _resampled_means((np.array(values) - estimate(source, target)) ** 2, rng)
    return np.polyfit(np.log(SIZES), np.log(squares.T.clip(min=1e-300)) / 2, 1)[0].tolist()


def _draw(pool: Pool, count: int, rng: np.random.Generator) -> Pool:
    rows = torch.from_numpy(rng.integers(len(pool[0]), size=count))
    return pool[0][rows], pool[1][rows]


def _resampled_means(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    counts = rng.multinomial(len(values), np.full(len(values), 1 / len(values)), REPLICATES)
    return np.vstack([np.ones(len(values)), counts]) @ values / len(values)
