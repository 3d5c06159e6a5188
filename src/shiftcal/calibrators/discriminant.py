"""A second classifier, which a shift misleads less than the model: LDA on bearings from each domain's own centre."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from shiftcal.calibrators.solver import fit_temperature
from shiftcal.calibrators.views import bearings
from shiftcal.outputs import Outputs

SHRINKAGE = 0.5
FOLDS = 5


@dataclass
class Discriminant:
    """Shrinkage LDA at its cross-validated temperature."""

    slope: Tensor
    bias: Tensor
    frequencies: Tensor  # The source's.
    held_out: Tensor  # Each source sample's logits, from a fit that left it out.


def fit_discriminant(source: Outputs, centre: Tensor, generator: torch.Generator) -> Discriminant:
    points, members = bearings(source, centre), one_hot(source.labels, source.num_classes).float()
    least = 1e-4 * points.square().mean() + 1e-12

    def totals(rows: Tensor | slice) -> list[Tensor]:
        return [members[rows].sum(dim=0)[:, None], members[rows].T @ points[rows], points[rows].T @ points[rows]]

    def solved(counts: Tensor, sums: Tensor, squares: Tensor) -> tuple[Tensor, Tensor]:
        means = sums / counts.clamp(min=1)
        spread = (squares - means.T @ sums) / counts.sum().clamp(min=1)
        ridge = SHRINKAGE * spread.diagonal().mean() + least
        slope = torch.linalg.solve((1 - SHRINKAGE) * spread + ridge * torch.eye(len(spread)), means.T)
        return slope, -(means.T * slope).sum(dim=0) / 2

    parts = torch.randperm(len(points), generator=generator).tensor_split(FOLDS)
    whole, held_out = totals(slice(None)), torch.empty_like(members)
    for rows in parts:
        slope, bias = solved(*(total - part for total, part in zip(whole, totals(rows), strict=True)))
        held_out[rows] = bias.addmm(points[rows], slope)
    (slope, bias), temperature = solved(*whole), fit_temperature(held_out, source.labels)
    frequencies = (members.sum(dim=0) + 0.5) / (len(members) + source.num_classes / 2)
    bias, held_out = (scores / temperature + frequencies.log() for scores in (bias, held_out))
    return Discriminant(slope.contiguous() / temperature, bias, frequencies, held_out)
