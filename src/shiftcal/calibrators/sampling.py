"""Seeded subsets of the data that a calibrator was handed."""

import torch
from torch import Tensor

from shiftcal.errors import InputError
from shiftcal.outputs import Outputs


def stratified_folds(labels: Tensor, folds: int, generator: torch.Generator) -> list[Tensor]:
    """Row numbers dealt class by class into `folds` parts. A class may be smaller than `folds`."""
    if len(labels) < folds:
        raise InputError(f"this method needs at least {folds} labelled samples, but has {len(labels)}.")
    shuffled = torch.randperm(len(labels), generator=generator)
    by_class = shuffled[labels[shuffled].argsort(stable=True)]
    return [by_class[fold::folds] for fold in range(folds)]


def halves(labelled: Outputs, generator: torch.Generator) -> tuple[Outputs, Outputs]:
    first, second = stratified_folds(labelled.labels, 2, generator)
    return labelled[first], labelled[second]


def subsample(outputs: Outputs, most: int, generator: torch.Generator) -> Outputs:
    """At most `most` samples, without replacement."""
    return outputs if len(outputs) <= most else outputs[torch.randperm(len(outputs), generator=generator)[:most]]
