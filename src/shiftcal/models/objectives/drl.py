"""Deep distributionally robust learning (Wang et al. 2023)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot

from shiftcal.models.networks import Network
from shiftcal.models.objectives.base import Batch, Objective, register
from shiftcal.roles import Role


class RobustClassifier(nn.Module):
    """A classifier whose logits are scaled by r = P(source | x) / P(target | x), from a second network."""

    def __init__(self, classifier: Network, domains: Network, rho: float, largest_ratio: float) -> None:
        super().__init__()
        self.classifier, self.domains = classifier, domains
        self.rho, self.limit = rho, math.log(largest_ratio)

    @property
    def head(self) -> nn.Linear:
        return self.classifier.head

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        features, logits = self.classifier(images)
        return features, self.scores(logits, self.ratio(self.domains(images)[1]), 1)

    def ratio(self, domain_logits: Tensor) -> Tensor:
        return (domain_logits[:, :1] - domain_logits[:, 1:]).clamp(-self.limit, self.limit).exp()

    def scores(self, logits: Tensor, ratio: Tensor, y: Tensor | int) -> Tensor:
        """(r·Wh + ρy) / (1 + ρy) + b, where y is one-hot in training and all ones otherwise."""
        return (ratio * (logits - self.head.bias) + self.rho * y) / (1 + self.rho * y) + self.head.bias


@register("drl")
@dataclass(kw_only=True)
class DRL(Objective):
    """A classifier and a domain network trained together; their density ratio tempers each prediction."""

    citation = "Wang et al. 2023"
    needs = frozenset({Role.TRAIN, Role.TARGET})

    rho: NonNegativeFloat = 0.001
    domain_every: PositiveInt = 5
    largest_ratio: Annotated[float, Field(gt=1)] = 10.0  # Domains that do not overlap would overflow r.

    def build(self, new_network: Callable[..., Network]) -> nn.Module:
        return RobustClassifier(new_network(), new_network(2), self.rho, self.largest_ratio)

    def loss(self, model: Any, batch: Batch) -> Tensor:
        """The paper gives gradients, not a loss: each term is written to have the gradient that it gives."""
        images, labels, target = batch.images[Role.TRAIN], batch.labels[Role.TRAIN], batch.images[Role.TARGET]
        domains_learn = batch.step % self.domain_every == 0
        with torch.set_grad_enabled(domains_learn):
            _, domain_logits = model.domains(torch.cat([images, target]))
            source_ratio, target_ratio = model.ratio(domain_logits).chunk(2)
        if domains_learn:
            with torch.no_grad():
                scores = model.scores(model.classifier.eval()(target)[1], target_ratio, 1)
                expected_score = (scores.softmax(dim=1) * scores).sum(dim=1, keepdim=True)
            model.classifier.train()

        _, logits = model.classifier(images)
        scores = model.scores(logits, source_ratio, one_hot(labels, logits.shape[1]))
        loss = cross_entropy(scores.detach() + (logits - logits.detach()), labels)  # The gradient has no factor r.
        if not domains_learn:
            return loss
        is_target = torch.arange(2, device=labels.device).repeat_interleave(len(labels))
        return loss + cross_entropy(domain_logits, is_target) + (expected_score * target_ratio).mean()
