"""How much of the difference between two domains is more than a change in class frequencies."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from shiftcal.calibrators.sampling import subsample
from shiftcal.calibrators.views import squared_distances
from shiftcal.outputs import Outputs

MOST_COMPARED = 2000  # Samples of each domain, where each is compared with every other.
TOO_FEW, ENOUGH = 12, 30  # Source samples of the classes that the target is predicted to hold, to know the noise.


class Shift(NamedTuple):
    """The class frequencies that best explain the target, and what they leave unexplained."""

    frequencies: Tensor
    sigmas: float  # In standard deviations of sampling noise.
    size: float  # As a distance, in units of that between two classes.


def unexplained_shift(source: Outputs, target: Outputs, generator: torch.Generator) -> Shift:
    """In a Gaussian kernel's space, match the target's mean by a mixture of the source's class means.

    The matching is from Iyer, Nath and Sarawagi (2014).
    """
    from scipy.optimize import nnls

    source = subsample(source, max(MOST_COMPARED, 4 * source.num_classes), generator)
    target = subsample(target, MOST_COMPARED, generator)
    n, points = len(target), torch.cat([source.features, target.features])
    distances = squared_distances(points, points)
    kernel = distances.div_(-distances.mean().clamp(min=1e-12)).exp_()
    present, labels = source.labels.unique(return_inverse=True)
    counts = labels.bincount()
    averaging, within = one_hot(labels) / counts, kernel[:-n, :-n]
    to_class = within @ averaging
    between, cross = (averaging.T @ to_class).double(), (kernel[-n:, :-n].mean(dim=0) @ averaging).double()
    own = float(kernel[-n:, -n:].double().mean())

    # Adding a constant to the kernel holds the weights' sum at 1.
    root = torch.linalg.cholesky(between + 100 + 1e-4 * torch.eye(len(present)))
    best = torch.from_numpy(
        nnls(root.T, torch.linalg.solve_triangular(root, cross[:, None] + 100, upper=False)[:, 0])[0]
    )
    best /= best.sum()
    left = float(best @ between @ best - 2 * best @ cross + own)

    # With frequencies alone changed, what is left is the noise of each class's mean, in both domains.
    residuals = within - to_class[:, labels] - to_class[:, labels].T + between.float()[labels][:, labels]
    weights = ((best / n + best**2 / counts) / (counts - 1).clamp(min=1)).float()[labels]
    alone = counts[labels] == 1  # Such a sample shows no spread of its own, so it gets the others'.
    typical = residuals.diagonal().sum() / (counts - 1).sum().clamp(min=1)
    noise = float(weights @ torch.where(alone, typical, residuals.diagonal()))
    spread = float(2 * weights @ residuals.fill_diagonal_(0).square_() @ weights) ** 0.5
    apart = 2 * float(between.diagonal().mean() - between.mean())
    excess = max(left - noise - 1e-5, 0)  # That much is rounding.
    predicted = target.logits.argmax(dim=1).bincount(minlength=source.num_classes)[present] / n
    effective = 1 / float((predicted**2 / counts).sum().clamp(min=1e-9))
    trust = min(max((effective - TOO_FEW) / (ENOUGH - TOO_FEW), 0), 1)
    frequencies = torch.zeros(source.num_classes).index_copy(0, present, best.float())
    return Shift(frequencies, trust * excess / max(spread, 1e-9), (excess / max(apart, 1e-9)) ** 0.5)
