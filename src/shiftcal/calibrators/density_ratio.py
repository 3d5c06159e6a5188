"""Importance weights w(x) = p_target(x) / p_source(x), from a domain discriminator on the features."""

import warnings

import numpy as np
import torch
from torch import Tensor

from shiftcal.calibrators.sampling import subsample
from shiftcal.outputs import Outputs

MOST_SAMPLES = 10_000  # Of each domain.


def log_density_ratio(source: Outputs, target: Outputs, at: Outputs, seed: int = 0) -> Tensor:
    """log w at each sample of `at`, in float64: the log-odds of scikit-learn's default logistic regression."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    generator = torch.Generator().manual_seed(seed)
    sets = [subsample(outputs, MOST_SAMPLES, generator).features for outputs in (source, target)]
    sizes = np.array([len(features) for features in sets])
    # Weighting the smaller domain up is what resampling it does, without the noise.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression().fit(
            torch.cat(sets).numpy(), np.repeat([0, 1], sizes), np.repeat(sizes.max() / sizes, sizes)
        )
    return (at.features @ torch.tensor(model.coef_[0]).float()).double() + float(model.intercept_[0])


def effective_sample_size(log_weights: Tensor) -> float:
    return 1 / float(log_weights.softmax(dim=0).square().sum())
