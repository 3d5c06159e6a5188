"""CaliGen: a new head on frozen features, trained toward the labels and toward calibrated probabilities."""

from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from shiftcal.calibrators.base import Calibrator, FitData, calibrator, register
from shiftcal.calibrators.heads import HeadLoss, Recipe, Trained, forward, train_heads
from shiftcal.calibrators.sampling import stratified_folds
from shiftcal.errors import InputError
from shiftcal.hardware import Precision, best_device
from shiftcal.losses.focal import focal_loss
from shiftcal.outputs import Outputs
from shiftcal.progress import log
from shiftcal.roles import Role

Share = Annotated[float, Field(ge=0, le=1)]
VALIDATION_FOLDS = 5  # The final head stops early on one fold in five: the paper's 20%.


@dataclass(kw_only=True)
class CaliGenSettings(Calibrator):
    """What CaliGen shares with the methods that build on it. The defaults are the paper's."""

    citation = "Leelar and Kull 2023"
    code = "calibrators.adam calibrators.heads calibrators.sampling hardware losses.focal"
    needs = frozenset({Role.CALIBRATION})
    optional = frozenset({Role.SOURCE})
    uses_features = True

    # One value is used as it is; several are compared by cross-validated error.
    rho: Share | Annotated[tuple[Share, ...], Field(min_length=1)] = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
    folds: Annotated[int, Field(ge=2)] = 3
    teacher: str = "ts"
    teacher_settings: dict[str, Any] = field(default_factory=dict)
    loss: Literal["nll", "focal"] = "nll"
    hidden: tuple[PositiveInt, ...] = (512, 128)
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.5
    l2: NonNegativeFloat = 0.01
    learning_rate: PositiveFloat = 1e-4
    batch_size: PositiveInt = 64
    max_epochs: PositiveInt = 600
    search_epochs: PositiveInt | None = None  # A lower cap for the search for ρ, which is most of the cost.
    patience: PositiveInt = 40
    precision: Precision = "auto"

    def __post_init__(self) -> None:
        if Role.MIXED_TARGET in self.new_teacher().needs:
            raise InputError(f'"{self.teacher}" cannot be the teacher: it needs images, not outputs.')

    def new_teacher(self) -> Calibrator:
        return calibrator(self.teacher, **{"seed": self.seed, **self.teacher_settings})


@register("caligen")
@dataclass(kw_only=True)
class CaliGen(CaliGenSettings):
    """A head trained on (1 − ρ)·NLL + ρ·KL from each domain's own temperature-scaled probabilities."""

    costly = True

    def modules(self) -> set[str]:
        return super().modules() | self.new_teacher().modules()

    def learn(self, data: FitData) -> None:
        pooled = data.held_out
        soft = torch.cat([self._soft_targets(domain) for domain in data.held_out_domains])
        features, labels, soft = (t.to(best_device()) for t in (pooled.features, pooled.labels, soft))
        recipe = Recipe(**{setting.name: getattr(self, setting.name) for setting in fields(Recipe)})
        generator = torch.Generator().manual_seed(self.seed)
        final_folds = stratified_folds(pooled.labels, VALIDATION_FOLDS, generator)

        def train(recipe: Recipe, rhos: tuple[float, ...], folds: list[Tensor], held: int) -> Trained:
            split = torch.cat(folds[:held] + folds[held + 1 :]), folds[held]
            loss = self._loss(torch.tensor(rhos, device=soft.device), labels, soft)
            return train_heads(recipe, loss, len(rhos), pooled.num_classes, features, labels, split, self.seed)

        candidates = self.rho if isinstance(self.rho, tuple) else (self.rho,)
        self.rho_ = candidates[0]
        if len(candidates) > 1:
            folds, trials = stratified_folds(pooled.labels, self.folds, generator), []
            for held in range(self.folds):
                log.debug("choosing ρ, fold %d of %d", held + 1, self.folds)
                trial = train(
                    replace(recipe, max_epochs=self.search_epochs or self.max_epochs), candidates, folds, held
                )
                trials.append((trial.errors, trial.reached_cap))
            errors = torch.stack([errors for errors, _ in trials]).mean(dim=0)
            self.rho_ = candidates[int(errors.argmin())]
            self.diagnostics_["search_reached_epoch_cap"] = any(capped for _, capped in trials)
            for rho, error in zip(candidates, errors.tolist(), strict=True):
                self.diagnostics_[f"cv_error_at_rho_{rho:g}"] = error

        head = train(recipe, (self.rho_,), final_folds, 0)
        self.layers_ = head.layers
        self.diagnostics_ |= {
            "rho": self.rho_,
            "best_epoch": int(head.epochs),
            "reached_epoch_cap": head.reached_cap,
        }

    def calibrated_logits(self, batch: Outputs) -> Tensor:
        return forward(self.layers_, batch.features)[0]

    def _soft_targets(self, domain: Outputs) -> Tensor:
        teacher = self.new_teacher()
        return teacher.fit(**dict.fromkeys(teacher.needs or {Role.SOURCE}, domain)).predict_proba(domain)

    def _loss(self, rhos: Tensor, labels: Tensor, soft: Tensor) -> HeadLoss:
        entropy = torch.special.entr(soft).sum(dim=1)

        def loss(logits: Tensor, rows: Tensor, heads: Tensor) -> Tensor:
            log_p, truth = logits.log_softmax(dim=2), labels[rows]
            if self.loss == "focal":
                hard = focal_loss(logits, truth)
            else:
                hard = -log_p.gather(2, truth[None, :, None].expand(len(heads), -1, 1)).mean(dim=(1, 2))
            divergence = log_p.flatten(1) @ soft[rows].flatten() / -len(rows) - entropy[rows].mean()
            return hard.lerp(divergence, rhos[heads])

        return loss
