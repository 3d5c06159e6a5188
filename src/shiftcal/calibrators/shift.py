"""How much of the difference between two domains is more than a change in class frequencies."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from shiftcal.calibrators.views import squared_distances


def unexplained_shift(source: Tensor, labels: Tensor, target: Tensor) -> tuple[float, float]:
    """In a Gaussian kernel's space, match the target's mean by a mixture of the source's class means.

    The matching is from Iyer, Nath and Sarawagi (2014). Returns what is left: in standard deviations of sampling
    noise, and as a distance, in units of that between two classes.
    """
    from scipy.optimize import nnls

    n, points = len(target), torch.cat([source, target])
    distances = squared_distances(points, points)
    kernel = distances.div_(-distances.mean().clamp(min=1e-12)).exp_()
    present, labels = labels.unique(return_inverse=True)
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
    noise = float(weights @ residuals.diagonal())
    spread = float(2 * weights @ residuals.fill_diagonal_(0).square_() @ weights) ** 0.5
    apart = 2 * float(between.diagonal().mean() - between.mean())
    excess = max(left - noise - 1e-5, 0)  # That much is rounding.
    return excess / max(spread, 1e-9), (excess / max(apart, 1e-9)) ** 0.5
