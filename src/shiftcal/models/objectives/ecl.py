"""ECL as its paper trains it: end to end."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from pydantic import NonNegativeFloat, NonNegativeInt
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from shiftcal.hardware import full_precision
from shiftcal.losses.ecl import ECLSettings, Paradigm, own_posterior
from shiftcal.losses.soft_ece import soft_calibration_error, soft_ece
from shiftcal.models.networks import Network
from shiftcal.models.objectives.base import Batch, Objective, register
from shiftcal.roles import Role


@register("ecl_end_to_end")
@dataclass(kw_only=True)
class EndToEndECL(ECLSettings, Objective):
    """Cross-entropy + λ·ECL, with λ = (Σ cross-entropy / Σ ECL)^γ over the steps so far."""

    citation = "ECL 2026, arXiv 2605.21552"
    code = "losses.ecl losses.soft_ece"
    needs = frozenset({Role.TRAIN, Role.SOURCE, Role.TARGET})

    paradigm: Paradigm = "top_label"
    gamma: NonNegativeFloat = 1.0
    # An untrained auxiliary head makes ECL tiny and λ huge, and the network then never learns.
    warmup_steps: NonNegativeInt = 100

    def build(self, new_network: Callable[..., Network]) -> nn.Module:
        model = new_network()
        classes = model.head.out_features
        model.ecl = self.new_loss(self.paradigm, classes)
        model.register_buffer("loss_totals", torch.zeros(2, dtype=torch.float64))
        if self.auxiliary_head:
            model.auxiliary = nn.Linear(model.head.in_features, 2 if self.paradigm == "top_label" else classes)
        return model

    def loss(self, model: Any, batch: Batch) -> Tensor:
        labels = batch.labels[Role.TRAIN]
        features, logits = model(torch.cat([batch.images[Role.TRAIN], batch.images[Role.TARGET]]))
        source_logits, target_logits = logits.chunk(2)
        if self.auxiliary_head:
            with full_precision(features):
                guesses = model.auxiliary(features.detach())
            auxiliary = self._auxiliary_loss(model, batch, guesses[: len(labels)], source_logits)
            posterior = guesses.detach().softmax(dim=1)
            posterior = posterior[:, 1] if self.paradigm == "top_label" else posterior
        else:
            auxiliary, posterior = logits.new_zeros(()), own_posterior(self.paradigm, logits)

        fit = cross_entropy(source_logits, labels)
        if batch.step < self.warmup_steps:
            return fit + auxiliary
        ecl = model.ecl(source_logits, target_logits, *posterior.chunk(2))
        model.loss_totals += torch.stack([fit, ecl]).detach()
        weight = (model.loss_totals[0] / model.loss_totals[1].clamp(min=1e-12)) ** self.gamma
        return fit + weight.float() * ecl + auxiliary

    def _auxiliary_loss(self, model: Any, batch: Batch, train_guesses: Tensor, train_logits: Tensor) -> Tensor:
        """Held-out images take part, because a network is always right on data that it has memorised.

        They pass through in evaluation mode and without gradient, so the backbone learns nothing from them.
        """
        with torch.no_grad():
            features, logits = model.eval()(batch.images[Role.SOURCE])
        model.train()

        def truth(logits: Tensor, role: Role) -> Tensor:
            labels = batch.labels[role]
            return (logits.argmax(dim=1) == labels).long() if self.paradigm == "top_label" else labels

        with full_precision(features):
            guesses, held_out = model.auxiliary(features), truth(logits, Role.SOURCE)
        if self.paradigm == "top_label":
            miscalibration = soft_calibration_error(guesses.softmax(dim=1)[:, 1], held_out)
        else:
            miscalibration = soft_ece(guesses, held_out)
        fit = cross_entropy(train_guesses, truth(train_logits, Role.TRAIN)) + cross_entropy(guesses, held_out)
        return fit / 2 + miscalibration
