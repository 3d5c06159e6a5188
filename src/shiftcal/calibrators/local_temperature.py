"""A temperature for each sample, predicted from its features."""

import warnings
from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from shiftcal.calibrators.base import Calibrator, FitData, register
from shiftcal.calibrators.sampling import subsample
from shiftcal.calibrators.solver import BOUNDS, Bounds, fit_temperature
from shiftcal.outputs import Outputs
from shiftcal.roles import Role

MOST_SAMPLES = 20_000  # For k-means and for the regression, which copy the features.


@dataclass(kw_only=True)
class LocalTemperature(Calibrator):
    """Fits a temperature for each group of samples, then a linear map from features to temperature."""

    code = "calibrators.sampling calibrators.solver"
    optional = frozenset({Role.SOURCE, Role.CALIBRATION})
    uses_features = True
    keeps_top_class = True

    bounds: Bounds = BOUNDS

    def keep_temperatures(self, temperatures: list[float]) -> None:
        self.temperatures_ = torch.tensor(temperatures)
        self.diagnostics_ |= {
            "least_temperature": min(temperatures),
            "greatest_temperature": max(temperatures),
            "temperature_at_bound": any(temperature in self.bounds for temperature in temperatures),
        }

    def regress(self, features: Tensor, temperatures: Tensor, ridge: float) -> None:
        """Least squares, of least norm where that leaves a choice. `ridge` is relative to the mean variance."""
        centre, mean = features.double().mean(dim=0), temperatures.double().mean()
        x, y = features - centre, temperatures.double() - mean
        wide = len(x) < x.shape[1]  # Solve in whichever dimension is smaller.
        gram = x @ x.T if wide else x.T @ x
        gram.diagonal().add_(ridge * gram.trace() / x.shape[1])
        inverse = torch.linalg.pinv(gram, rtol=1e-10, hermitian=True)
        slope = x.T @ (inverse @ y) if wide else inverse @ (x.T @ y)
        self.slope_, self.intercept_ = slope.float(), float(mean - centre @ slope)

    def regressed(self, batch: Outputs) -> Tensor:
        """A line can go below zero, which would flip predictions, so it stops at the least fitted temperature."""
        line = batch.features @ self.slope_ + self.intercept_
        return line.clamp(min=self.temperatures_.min()).clamp(max=self.bounds[1])


@dataclass(kw_only=True)
class Clustered(LocalTemperature):
    citation = "Gong et al. 2021"

    clusters: PositiveInt = 8
    least_cluster: PositiveInt = 10  # A smaller cluster takes the pooled temperature.

    def learn(self, data: FitData) -> None:
        from sklearn.cluster import KMeans
        from sklearn.exceptions import ConvergenceWarning

        pooled = data.held_out
        sample = subsample(pooled, MOST_SAMPLES, torch.Generator().manual_seed(self.seed))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Fewer points than clusters.
            means = KMeans(min(self.clusters, len(sample)), n_init=3, random_state=self.seed).fit(sample.features)
        self.centres_ = torch.tensor(means.cluster_centers_).float()
        occupied, membership = self.nearest(pooled).unique(return_inverse=True)
        self.centres_ = self.centres_[occupied]
        self.pooled_temperature_ = fit_temperature(pooled.logits, pooled.labels, self.bounds)
        members = [membership == cluster for cluster in range(len(occupied))]
        self.keep_temperatures(
            [
                fit_temperature(pooled.logits[rows], pooled.labels[rows], self.bounds)
                if rows.sum() >= self.least_cluster
                else self.pooled_temperature_
                for rows in members
            ]
        )
        self.regress(self.centres_, self.temperatures_, ridge=0)

    def nearest(self, batch: Outputs) -> Tensor:
        return (self.centres_.square().sum(dim=1) - 2 * batch.features @ self.centres_.T).argmin(dim=1)


@register("cluster_nn")
@dataclass(kw_only=True)
class ClusterNearest(Clustered):
    """The temperature of the nearest k-means cluster."""

    def calibrated_logits(self, batch: Outputs) -> Tensor:
        return batch.logits / self.temperatures_[self.nearest(batch), None]


@register("cluster_lr")
@dataclass(kw_only=True)
class ClusterRegression(Clustered):
    """The temperature on a plane through the clusters' centres and temperatures."""

    def calibrated_logits(self, batch: Outputs) -> Tensor:
        return batch.logits / self.regressed(batch)[:, None]


@register("cluster_ensemble")
@dataclass(kw_only=True)
class ClusterEnsemble(Clustered):
    """The mean of the logits at the pooled, the nearest cluster's and the regressed temperature."""

    def calibrated_logits(self, batch: Outputs) -> Tensor:
        scale = 1 / self.pooled_temperature_ + 1 / self.temperatures_[self.nearest(batch)] + 1 / self.regressed(batch)
        return batch.logits * scale[:, None] / 3


@register("md_ts")
@dataclass(kw_only=True)
class MultiDomainTemperature(LocalTemperature):
    """A ridge regression from each sample's features to its domain's temperature."""

    citation = "Yu et al. 2022"

    ridge: NonNegativeFloat = 0.1

    def learn(self, data: FitData) -> None:
        domains, generator = data.held_out_domains, torch.Generator().manual_seed(self.seed)
        self.keep_temperatures([fit_temperature(d.logits, d.labels, self.bounds) for d in domains])
        share = min(1, MOST_SAMPLES / sum(map(len, domains)))
        samples = [subsample(domain, max(1, round(share * len(domain))), generator).features for domain in domains]
        targets = self.temperatures_.repeat_interleave(torch.tensor([len(sample) for sample in samples]))
        self.regress(torch.cat(samples), targets, self.ridge)

    def calibrated_logits(self, batch: Outputs) -> Tensor:
        return batch.logits / self.regressed(batch)[:, None]
