"""The expectation consistency loss (ICML 2026, arXiv 2605.21552)."""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement, count
from typing import Annotated, Literal, get_args

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from shiftcal.errors import InputError, unknown
from shiftcal.hardware import full_precision

Paradigm = Literal["top_label", "class_wise", "canonical"]
Form = Literal["mini_batch", "direct"]

EPSILON = torch.finfo(torch.float32).eps


def simplex_anchors(classes: int, at_least: int) -> Tensor:
    """(c + 1/K) / (r + 1) for every K whole numbers c that sum to r, with the least r that gives enough."""
    total = next(r for r in count(1) if math.comb(classes + r - 1, r) >= at_least)
    picks = torch.tensor(list(combinations_with_replacement(range(classes), total)))
    counts = torch.zeros(len(picks), classes).scatter_add_(1, picks, torch.ones(picks.shape))
    return (counts + 1 / classes) / (total + 1)


class ECLoss(nn.Module):
    """Asks that, in each soft bin of the softmax, the mean true posterior be the same in both domains.

    Call it with each domain's logits (N × K) and an estimate of its posterior: N × K probabilities, or for
    `top_label` the chance (N) that each prediction is right. The mini-batch form is a sum over both batches
    and keeps a running mean for each bin, which moves in training mode only. The direct form is Eq. 8.

    All paradigms are one computation on D-dimensional points: D is K for canonical, and otherwise 1.
    Class-wise does it for each class, along a leading dimension that is "…" below.
    """

    anchors: Tensor  # (bins, D)
    slopes: Tensor
    offsets: Tensor
    centres: Tensor  # (2 domains, …, bins, D): the paper's u_s and u_t

    def __init__(
        self,
        paradigm: Paradigm,
        num_classes: int,
        *,
        form: Form = "mini_batch",
        bins: int = 15,
        tau: float | None = None,
        proximal_steps: int = 5,
        averaging_rate: float = 0.9,
    ) -> None:
        super().__init__()
        for kind, value, choices in (("paradigm", paradigm, Paradigm), ("form", form, Form)):
            if value not in get_args(choices):
                raise InputError(unknown(kind, value, get_args(choices)))
        if num_classes < 2 or min(bins, proximal_steps) < 1:
            raise InputError("ECLoss needs at least 2 classes, 1 bin and 1 proximal step.")
        if not 0 <= averaging_rate <= 1 or (tau is not None and tau <= 0):
            raise InputError("ECLoss needs a positive tau, and an averaging rate from 0 to 1.")
        self.paradigm, self.num_classes, self.form = paradigm, num_classes, form
        self.proximal_steps, self.averaging_rate = proximal_steps, averaging_rate

        if paradigm == "canonical":
            anchors = simplex_anchors(num_classes, bins)
        else:
            anchors = (torch.arange(bins)[:, None] + 0.5) / bins
        self.tau = tau or -1 / (len(anchors) ** 2 * math.log(0.9))
        groups = [num_classes] if paradigm == "class_wise" else []
        self.register_buffer("anchors", anchors, persistent=False)
        # −‖s − a‖² less its ‖s‖², which the softmax over bins ignores, is 2a·s − ‖a‖².
        self.register_buffer("slopes", 2 * anchors / self.tau, persistent=False)
        self.register_buffer("offsets", anchors.square().sum(dim=1, keepdim=True) / -self.tau, persistent=False)
        self.register_buffer("centres", torch.zeros(2, *groups, *anchors.shape))

    def forward(
        self, source_logits: Tensor, target_logits: Tensor, source_posterior: Tensor, target_posterior: Tensor
    ) -> Tensor:
        with full_precision(source_logits):
            membership, terms = self._binned([source_logits, target_logits], [source_posterior, target_posterior])
            if self.form == "direct":
                counts, sums = self._totals(membership, terms)
                means = sums / (counts + EPSILON)
                return self._average_gap(means[0] - means[1], counts[1])
            with torch.no_grad():
                counts, sums = self._totals(membership, terms)
                centres, occupied = self._move_centres(counts, sums)
                factors = [(centres * centres).sum(dim=-1, keepdim=True), torch.ones_like(counts), -2 * centres]
                source, target = torch.cat(factors, dim=-1) * occupied
            # ‖u_j − p_i‖², expanded so that no tensor has an entry for each sample, bin and class.
            spread = (membership * torch.cat([source @ terms[0], target @ terms[1]], dim=-1)).sum()
            return spread if self.paradigm == "top_label" else spread / self.num_classes

    def calibration_error(self, logits: Tensor, labels: Tensor) -> Tensor:
        """This paradigm's calibration error on labelled data, in the bins and units of the direct form."""
        probs = logits.float().softmax(dim=1)
        if self.paradigm == "top_label":
            confidence, predicted = probs.max(dim=1)
            residuals = (predicted == labels).float() - confidence
        else:
            residuals = nn.functional.one_hot(labels, self.num_classes) - probs
        counts, sums = self._totals(*self._binned([logits], [residuals]))
        return self._average_gap(sums / (counts + EPSILON), counts)

    @staticmethod
    def _average_gap(gaps: Tensor, counts: Tensor) -> Tensor:
        return (torch.linalg.vector_norm(gaps, dim=-1, keepdim=True) * counts).sum() / counts.sum()

    def _binned(self, logits: list[Tensor], posteriors: list[Tensor]) -> tuple[Tensor, tuple[Tensor, ...]]:
        """All the samples' memberships ω, (…, bins, N), and each domain's 1, ‖p‖² and p, (…, 2 + D, its N)."""
        for z, p in zip(logits, posteriors, strict=True):
            expected = z.shape[:1] if self.paradigm == "top_label" else z.shape
            if z.shape[1:] != (self.num_classes,) or p.shape != expected or not len(z):
                shape = "(N,)" if self.paradigm == "top_label" else f"(N, {self.num_classes})"
                raise InputError(
                    f"{self.paradigm} ECLoss needs logits of shape (N, {self.num_classes}) and a posterior of "
                    f"shape {shape}, but got {tuple(z.shape)} and {tuple(p.shape)}."
                )
        probs = torch.cat(logits).softmax(dim=1, dtype=torch.float32)
        points = probs.max(dim=1).values if self.paradigm == "top_label" else self._columns(probs)
        line = torch.addmm if self.paradigm == "canonical" else torch.addcmul
        membership = line(self.offsets.float(), self.slopes.float(), points).softmax(dim=-2)
        p = self._columns(torch.cat(posteriors).float())
        squares = (p * p).sum(dim=-2, keepdim=True)
        terms = torch.cat([torch.ones_like(squares), squares, p], dim=-2)
        return membership, tuple(terms.split_with_sizes([len(z) for z in logits], dim=-1))

    def _columns(self, values: Tensor) -> Tensor:
        """(N) or (N, K) as (…, D, N)."""
        return values.t() if self.paradigm == "canonical" else values.t().unsqueeze(-2)

    @staticmethod
    def _totals(membership: Tensor, terms: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
        """Each bin's Σω and Σωp, (domains, …, bins, 1 or D)."""
        domains = membership.split_with_sizes([own.shape[-1] for own in terms], dim=-1)
        totals = torch.stack([weights @ own.mT for weights, own in zip(domains, terms, strict=True)])
        return totals[..., :1], totals[..., 2:]

    def _move_centres(self, counts: Tensor, sums: Tensor) -> tuple[Tensor, Tensor]:
        """The proximal steps. u + shrink(m − u, t) is just u clamped to m ± t."""
        occupied = (counts >= EPSILON).all(dim=0)
        weights = counts[1] / counts[1].sum(dim=-2, keepdim=True)
        counts = counts.clamp(min=EPSILON)
        means, reach = sums / counts, weights / (2 * counts)
        (source_low, target_low), (source_high, target_high) = means - reach, means + reach
        state = self.centres.float()
        source = state[1].clamp(source_low, source_high)
        target = source.clamp(target_low, target_high)
        if self.proximal_steps > 1:  # Projecting back and forth between two intervals moves nothing after this.
            source = target.clamp(source_low, source_high)
        centres = torch.stack([source, target])
        if self.training:
            self.centres.copy_(state.lerp(centres, occupied.float() * self.averaging_rate))
        return centres, occupied


def own_posterior(paradigm: Paradigm, logits: Tensor) -> Tensor:
    """The ablation with no auxiliary head: the classifier's softmax stands in for the posterior."""
    probs = logits.detach().float().softmax(dim=1)
    return probs.amax(dim=1) if paradigm == "top_label" else probs


@dataclass(kw_only=True)
class ECLSettings:
    """The settings of every method that trains with `ECLoss`."""

    form: Form = "mini_batch"
    bins: PositiveInt = 15
    tau: PositiveFloat | None = None
    proximal_steps: PositiveInt = 5
    averaging_rate: Annotated[float, Field(ge=0, le=1)] = 0.9
    auxiliary_head: bool = True

    def new_loss(self, paradigm: Paradigm, classes: int, form: Form | None = None) -> ECLoss:
        return ECLoss(
            paradigm,
            classes,
            form=form or self.form,
            bins=self.bins,
            tau=self.tau,
            proximal_steps=self.proximal_steps,
            averaging_rate=self.averaging_rate,
        )
