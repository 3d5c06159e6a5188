"""Shrinkage LDA. On bearings from each domain's own centre, a shift misleads it less than it does the model."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from shiftcal.calibrators.solver import fit_temperature

SHRINKAGE = 0.5
FOLDS = 5

Linear = dict[str, Tensor]  # A slope and a bias.


def all_but_each(totals: Callable[[Tensor | slice], list[Tensor]], parts: list[Tensor]) -> Iterator[list[Tensor]]:
    """The totals over all the rows, and then over all but each part."""
    yield (whole := totals(slice(None)))
    for rows in parts:
        yield [total - part for total, part in zip(whole, totals(rows), strict=True)]


def gaussians(
    points: Tensor, members: Tensor, shrinkage: float, parts: list[Tensor]
) -> Iterator[tuple[Tensor, Tensor]]:
    """The class means, and the Cholesky root of their common covariance: of all the rows, then of all but each part.

    The points must be about centred. A class with no member is put at the origin.
    """
    least = 1e-4 * points.square().mean() + 1e-12

    def totals(rows: Tensor | slice) -> list[Tensor]:
        own, classes = points[rows], members[rows]
        return [classes.sum(dim=0)[:, None], classes.T @ own, own.T @ own]

    for counts, sums, squares in all_but_each(totals, parts):
        means = sums / counts.clamp(min=1)
        spread = (squares - means.T @ sums) / counts.sum().clamp(min=1)
        ridge = shrinkage * spread.diagonal().mean() + least
        yield means, torch.linalg.cholesky((1 - shrinkage) * spread + ridge * torch.eye(len(spread)))


def frequencies_of(labels: Tensor, classes: int) -> Tensor:
    return (labels.bincount(minlength=classes) + 0.5) / (len(labels) + classes / 2)


def fit_discriminant(points: Tensor, labels: Tensor, classes: int, generator: torch.Generator) -> tuple[Linear, Tensor]:
    """At its cross-validated temperature. Also each point's probabilities, from a fit that left it out."""
    members, parts = (
        one_hot(labels, classes).float(),
        torch.randperm(len(points), generator=generator).tensor_split(FOLDS),
    )
    lines, held_out = [], torch.empty_like(members)
    for means, root in gaussians(points, members, SHRINKAGE, list(parts)):
        slope = torch.cholesky_solve(means.T, root).contiguous()
        lines.append({"slope": slope, "bias": -(means.T * slope).sum(dim=0) / 2})
    for line, rows in zip(lines[1:], parts, strict=True):
        held_out[rows] = scored(line, points[rows])
    temperature, prior = fit_temperature(held_out, labels), frequencies_of(labels, classes).log()
    line = {"slope": lines[0]["slope"] / temperature, "bias": lines[0]["bias"] / temperature + prior}
    return line, (held_out / temperature + prior).softmax(dim=1)


def scored(line: Linear, points: Tensor) -> Tensor:
    return line["bias"].addmm(points, line["slope"])
