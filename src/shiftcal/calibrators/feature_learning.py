"""FL+IW+Temp: feature learning, importance weights and a temperature (Park et al. 2020)."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import linear, one_hot

from shiftcal.calibrators.adam import Adam
from shiftcal.calibrators.base import Calibrator, FitData, register
from shiftcal.calibrators.density_ratio import effective_sample_size
from shiftcal.calibrators.matching import brier_temperature
from shiftcal.calibrators.sampling import halves, subsample
from shiftcal.calibrators.solver import BOUNDS, Bounds, fit_temperature
from shiftcal.outputs import Outputs
from shiftcal.progress import Progress
from shiftcal.roles import Role

MOST_SAMPLES = 20_000  # Of each domain.
LEAST_SOURCE_CHANCE = 1 / 1001  # The authors' cap on the density ratio, 1000.


def park_weights(source_chance: Tensor) -> Tensor:
    """The density ratio plus one half, from P(source | x)."""
    return 1 / source_chance.clamp(min=LEAST_SOURCE_CHANCE) - 0.5


@register("fl_iw_temp")
@dataclass(kw_only=True)
class FeatureLearning(Calibrator):
    """A new classifier on features trained to hide the domain, scaled by an importance-weighted temperature."""

    citation = "Park et al. 2020"
    code = "calibrators.adam calibrators.density_ratio calibrators.matching calibrators.sampling"
    code += " calibrators.solver"
    needs = frozenset({Role.SOURCE, Role.TARGET})
    optional = frozenset({Role.TRAIN})  # Without it, half of the held-out source trains.
    uses_features = True

    width: PositiveInt = 128
    epochs: PositiveInt = 50
    batch_size: PositiveInt = 200
    learning_rate: PositiveFloat = 1e-3
    bounds: Bounds = BOUNDS

    def learn(self, data: FitData) -> None:
        with torch.random.fork_rng(devices=[]):
            generator = torch.default_generator.manual_seed(self.seed)
            source = data[Role.SOURCE]
            train, source = (data[Role.TRAIN], source) if Role.TRAIN in data else halves(source, generator)
            train, target = (subsample(o, MOST_SAMPLES, generator) for o in (train, data[Role.TARGET]))
            shuffled = target.features[torch.randperm(len(target))]
            seen, kept_back = shuffled[: (len(target) + 1) // 2], shuffled[len(target) // 2 :]
            self.centre_ = train.features.mean(dim=0)
            self.scale_ = float(train.features.var(dim=0, correction=0).mean().sqrt()) or 1.0
            discriminator = self._train(train, seen)

        with torch.no_grad():
            logits = torch.cat([discriminator(self._embed(features)) for features in (source.features, kept_back)])
            logits = torch.cat([logits, torch.zeros_like(logits)], dim=1)
            is_target = (torch.arange(len(logits)) >= len(source)).long()
            sharpness = 1 / fit_temperature(logits, is_target, self.bounds, 1 / is_target.bincount()[is_target])
            weights = park_weights((sharpness * logits[: len(source), 0]).sigmoid())
            self.layers_: list[Tensor] = [layer.detach() for layer in self.layers_]
            self.temperature_ = brier_temperature(self._classify(source.features), source.labels, weights, self.bounds)
        self.diagnostics_ |= {
            "temperature": self.temperature_,
            "temperature_at_bound": self.temperature_ in self.bounds,
            "effective_sample_size": effective_sample_size(weights.log()),
        }

    def calibrated_logits(self, batch: Outputs) -> Tensor:
        return self._classify(batch.features) / self.temperature_

    def _embed(self, features: Tensor) -> Tensor:
        return linear((features - self.centre_) / self.scale_, *self.layers_[:2]).relu()

    def _classify(self, features: Tensor) -> Tensor:
        return linear(self._embed(features), *self.layers_[2:])

    def _train(self, train: Outputs, target: Tensor) -> nn.Module:
        """Learn the features and the classifier against a discriminator, then let that catch up alone."""
        layers = nn.Linear(len(self.centre_), self.width), nn.Linear(self.width, train.num_classes)
        self.layers_ = [tensor for layer in layers for tensor in layer.parameters()]
        discriminator = nn.Sequential(nn.Linear(self.width, self.width), nn.ReLU(), nn.Linear(self.width, 1))

        def domain_loss(embedded: Tensor) -> Tensor:
            on_source, on_target = discriminator(embedded).sigmoid().chunk(2)
            return ((1 - on_source).square() + on_target.square()).mean() / 2

        optimiser = Adam([*self.layers_, *discriminator.parameters()], self.learning_rate)
        for features, labels in self._batches(train, target):
            embedded = self._embed(features)
            probs = linear(embedded[: len(labels)], *self.layers_[2:]).softmax(dim=1)
            brier = (probs - one_hot(labels, train.num_classes)).square().sum(dim=1).mean()
            optimiser.step(brier + domain_loss(2 * embedded.detach() - embedded))  # The same values, gradient reversed.
        optimiser = Adam(list(discriminator.parameters()), self.learning_rate)
        for features, _ in self._batches(train, target):
            optimiser.step(domain_loss(self._embed(features).detach()))
        return discriminator

    def _batches(self, train: Outputs, target: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Source features followed by as many of the target's, and the source's labels."""
        progress = Progress("epoch", self.epochs)
        for epoch in range(self.epochs):
            for rows in torch.randperm(len(train)).split(self.batch_size):
                yield (
                    torch.cat([train.features[rows], target[torch.randint(len(target), rows.shape)]]),
                    train.labels[rows],
                )
            progress(epoch + 1)
