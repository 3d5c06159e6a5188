"""The choice of ECL's estimate of the posterior: the paper's head, or the discriminant that `auto` uses."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from shiftcal.calibrators.discriminant import fit_discriminant, scored
from shiftcal.calibrators.posterior import MOST_SAMPLES, fit_posterior
from shiftcal.calibrators.sampling import subsample
from shiftcal.calibrators.views import bearings, support
from shiftcal.outputs import Outputs

Posterior = Literal["linear", "discriminant"]
Head = Callable[[Outputs], Tensor]


def fit_heads(
    kind: Posterior,
    learn_on: list[Outputs],
    check: Outputs,
    target: Outputs,
    top_label: bool,
    generator: torch.Generator,
) -> list[Head]:
    """One for the source and one for the target. The discriminant learns from the first set alone."""
    if kind == "linear":
        return [fit_posterior(learn_on, check, top_label, generator)] * 2
    domains = [subsample(domain, MOST_SAMPLES, generator) for domain in (learn_on[0], target)]
    centres = [domain.features.mean(dim=0) for domain in domains]
    discriminant, _ = fit_discriminant(
        bearings(domains[0], centres[0]), domains[0].labels, target.num_classes, generator
    )

    def head(centre: Tensor, batch: Outputs) -> Tensor:
        probs = scored(discriminant, bearings(batch, centre)).softmax(dim=1)
        return support(probs, batch) if top_label else probs

    return [partial(head, centre) for centre in centres]
