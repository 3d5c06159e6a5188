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

    All paradigms are one computation over G groups of D-dimensional points:
    top-label has (G, D) = (1, 1), class-wise (K, 1), and canonical (1, K).
    """

    anchors: Tensor  # (bins, D)
    offsets: Tensor
    centres: Tensor  # (2 domains, G, bins, D): the paper's u_s and u_t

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
        groups = num_classes if paradigm == "class_wise" else 1
        self.register_buffer("anchors", anchors, persistent=False)
        # −‖s − a‖² less its ‖s‖², which the softmax over bins ignores, is 2a·s plus these.
        self.register_buffer("offsets", -anchors.square().sum(dim=1, keepdim=True), persistent=False)
        self.register_buffer("centres", torch.zeros(2, groups, *anchors.shape))

    def forward(
        self, source_logits: Tensor, target_logits: Tensor, source_posterior: Tensor, target_posterior: Tensor
    ) -> Tensor:
        with full_precision(source_logits):
            totals = self._bin_totals([source_logits, target_logits], [source_posterior, target_posterior])
            fixed = totals if self.form == "direct" else totals.detach()
            counts, _, sums = fixed.split([1, 1, self.anchors.shape[1]], dim=-1)
            if self.form == "direct":
                means = sums / (counts + EPSILON)
                return self._average_gap(means[0] - means[1], counts[1])
            centres, occupied = self._move_centres(counts, sums)
            # Σ_i ω_ij ‖u_j − p_i‖², expanded so that no tensor has an entry for each sample, bin and class.
            factors = [centres.square().sum(dim=-1, keepdim=True), torch.ones_like(counts), -2 * centres]
            spread = totals.flatten() @ (torch.cat(factors, dim=-1) * occupied).flatten()
            return spread if self.paradigm == "top_label" else spread / self.num_classes

    def calibration_error(self, logits: Tensor, labels: Tensor) -> Tensor:
        """This paradigm's calibration error on labelled data, in the bins and units of the direct form."""
        probs = logits.float().softmax(dim=1)
        if self.paradigm == "top_label":
            confidence, predicted = probs.max(dim=1)
            residuals = (predicted == labels).float() - confidence
        else:
            residuals = nn.functional.one_hot(labels, self.num_classes) - probs
        totals = self._bin_totals([logits], [residuals])
        return self._average_gap(totals[..., 2:] / (totals[..., :1] + EPSILON), totals[..., :1])

    @staticmethod
    def _average_gap(gaps: Tensor, counts: Tensor) -> Tensor:
        return (torch.linalg.vector_norm(gaps, dim=-1, keepdim=True) * counts).sum() / counts.sum()

    def _bin_totals(self, logits: list[Tensor], posteriors: list[Tensor]) -> Tensor:
        """(domains, G, bins, 2 + D): each bin's Σω, Σω‖p‖² and Σωp. The domains go through as one batch."""
        for z, p in zip(logits, posteriors, strict=True):
            expected = z.shape[:1] if self.paradigm == "top_label" else z.shape
            if z.shape[1:] != (self.num_classes,) or p.shape != expected or not len(z):
                shape = "(N,)" if self.paradigm == "top_label" else f"(N, {self.num_classes})"
                raise InputError(
                    f"{self.paradigm} ECLoss needs logits of shape (N, {self.num_classes}) and a posterior of "
                    f"shape {shape}, but got {tuple(z.shape)} and {tuple(p.shape)}."
                )
        probs = torch.cat(logits).softmax(dim=1, dtype=torch.float32)
        points = self._grouped(probs.max(dim=1).values if self.paradigm == "top_label" else probs)
        p = self._grouped(torch.cat(posteriors).float())
        anchors = self.anchors.float().expand(len(p), -1, -1)
        closeness = torch.baddbmm(self.offsets.float(), anchors, points, beta=1 / self.tau, alpha=2 / self.tau)
        terms = torch.cat([torch.ones_like(p[:, :1]), p.square().sum(dim=1, keepdim=True), p], dim=1)
        sizes = [len(z) for z in logits]
        domains = zip(closeness.softmax(dim=1).split(sizes, dim=2), terms.mT.split(sizes, dim=1), strict=True)
        return torch.stack([membership.bmm(own) for membership, own in domains])

    def _grouped(self, values: Tensor) -> Tensor:
        """(N) or (N, K) as (G, D, N)."""
        return values.t().reshape(-1, self.anchors.shape[1], len(values))

    def _move_centres(self, counts: Tensor, sums: Tensor) -> tuple[Tensor, Tensor]:
        """The proximal steps. u + shrink(m − u, t) is just u clamped to m ± t."""
        occupied = (counts >= EPSILON).all(dim=0)
        weights = counts[1] / counts[1].sum(dim=1, keepdim=True)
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
