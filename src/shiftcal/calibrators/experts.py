"""`auto` with calibration domains: the model and two kernel classifiers, each less sure of a stranger sample."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from shiftcal.calibrators.minimise import minimise
from shiftcal.calibrators.views import squared_distances, views
from shiftcal.outputs import Outputs, unchecked

LANDMARKS = 1500  # With no more samples than these, it is exact kernel ridge regression.
RIDGE = 0.3
NEIGHBOURS = 5
HOME_POWER = 3  # Only a sample that looks very like the source's counts as one.
FOLDS = 4
MOST_SCORED = 2500  # Of each held-out part.
CHUNK = 4096

Experts = dict[str, Any]


def fit_experts(
    pooled: Outputs, sources: int, others: list[int], generator: torch.Generator
) -> tuple[Experts, Outputs]:
    """From that many samples of the source, and then those of each calibration domain.

    Also returns some of the samples, with the logits that they get from experts that did not learn from them.
    """
    order = torch.randperm(len(pooled), generator=generator)
    owner = torch.arange(1 + len(others)).repeat_interleave(torch.tensor([sources, *others]))
    # Half of the evidence is from leaving out a domain, and half from leaving out samples: a target may be like either.
    domains = [rows for d in range(len(others)) if len(rows := order[owner[order] == 1 + d]) < len(pooled)]
    folds = [fold for fold in order.tensor_split(FOLDS) if len(fold)]
    parts, chosen = domains + folds, torch.randperm(len(pooled), generator=generator)[:LANDMARKS]
    scored = [rows[:MOST_SCORED] for rows in parts]

    # The kernels learn the class and, in one more column, whether a sample is from the source.
    classes = one_hot(pooled.labels, pooled.num_classes) - 1 / pooled.num_classes
    truth, landmarks = torch.cat([classes, owner[:, None] == 0], dim=1), views(pooled[chosen])
    fits = [_kernel_ridge(pooled, truth, view, points, parts) for view, points in enumerate(landmarks)]
    held_out = []
    for part, rows in enumerate(scored):
        distances = squared_distances(views(pooled[rows])[1], landmarks[1])
        distances.masked_fill_(torch.isin(chosen, parts[part]), 4.0)  # As far as unit vectors get.
        held_out.append(_evidence(pooled.logits[rows], [scores[part] for _, scores in fits], distances))

    sizes = torch.tensor([len(rows) for rows in scored])
    shares = torch.tensor([1 / len(kind) for kind in (domains, folds) for _ in kind])
    weights = (shares / sizes / shares.sum()).repeat_interleave(sizes)
    logits, signs = (torch.cat(own, dim=1) for own in zip(*held_out, strict=True))
    experts = _temperatures(logits, signs, pooled.labels[torch.cat(scored)], weights)
    experts["kernels"] = [kernel for kernel, _ in fits]
    at_home = owner[torch.cat(scored)] == 0
    if at_home.any():
        labels = pooled.labels[torch.cat(scored)[at_home]]
        experts["at_home"] = _sharpening(experts, logits[:, at_home], signs[:, at_home], labels)

    last = torch.cat(scored[len(domains) :])
    mixed, seen = _mixture(experts, logits[:, -len(last) :], signs[:, -len(last) :]), pooled[last]
    return experts, unchecked(mixed, seen.features, seen.labels)


def consulted(experts: Experts, batch: Outputs) -> Tensor:
    """The logarithm of the experts' mean probabilities."""
    scores = []
    for kernel, points in zip(experts["kernels"], views(batch), strict=True):
        distances = squared_distances(points.double(), kernel["landmarks"].double())  # The weights nearly cancel.
        scores.append((distances / -kernel["width"]).exp() @ kernel["weights"].double())
    return _mixture(experts, *_evidence(batch.logits.double(), scores, distances)).float()


def _kernel_ridge(
    pooled: Outputs, truth: Tensor, view: int, landmarks: Tensor, parts: list[Tensor]
) -> tuple[dict, list[Tensor]]:
    """Regress the truth in the span of the landmarks. Also score each part by a fit that leaves it out."""
    distances = squared_distances(landmarks, landmarks)
    width, eye = float(distances.mean().clamp(min=1e-9)), torch.eye(len(landmarks))
    root = torch.linalg.cholesky((distances.double() / -width).exp() + 0.01 * eye).float()

    def mapped(rows: Tensor) -> Tensor:
        similarity = (squared_distances(views(pooled[rows])[view], landmarks) / -width).exp()
        return torch.linalg.solve_triangular(root.T, similarity, upper=True, left=False)

    def totals(rows: Tensor) -> list[Tensor]:
        return [points[rows].T @ points[rows], points[rows].T @ truth[rows]]

    def solved(squares: Tensor, sums: Tensor) -> Tensor:
        return torch.linalg.solve(squares + RIDGE * eye, sums)

    points = torch.cat([mapped(rows) for rows in torch.arange(len(pooled)).split(CHUNK)])
    whole = totals(torch.arange(len(pooled)))
    held_out = [
        points[rows[:MOST_SCORED]] @ solved(*(total - part for total, part in zip(whole, totals(rows), strict=True)))
        for rows in parts
    ]
    weights = torch.linalg.solve_triangular(root.T, solved(*whole), upper=True)
    return {"landmarks": landmarks, "width": width, "weights": weights.contiguous()}, held_out


def _evidence(logits: Tensor, scores: list[Tensor], distances: Tensor) -> tuple[Tensor, Tensor]:
    """The experts' 3 × N × K logits, and 2 × N signs of a strange sample: far from all, and unlike the source."""
    nearest = distances.topk(min(NEIGHBOURS, distances.shape[1]), largest=False).values
    kernels = torch.stack(scores)
    signs = [(nearest + 1e-4).sqrt().mean(dim=1).log(), -kernels[..., -1].mean(dim=0).clamp(0, 1)]
    return torch.cat([logits[None], kernels[..., :-1]]), torch.stack(signs)


def _temperatures(logits: Tensor, signs: Tensor, labels: Tensor, weights: Tensor) -> Experts:
    """Each expert's log temperature, as a plane that rises with each sign, by its own NLL."""
    sizes = (logits - logits.mean(dim=2, keepdim=True)).std(dim=(1, 2)).clamp(min=1e-6).log()
    spread, usual = torch.std_mean(signs, dim=1, correction=0, keepdim=True)

    def settings(plane: Tensor) -> Experts:
        return {
            "usual": usual,
            "spread": spread.clamp(min=1e-3),
            "level": sizes + plane[0],
            "slopes": plane[1:].clone(),
            "at_home": 0.0,
        }

    def loss(plane: Tensor) -> Tensor:
        scaled = _scaled(settings(plane), logits, signs)
        nll = cross_entropy(scaled.flatten(0, 1), labels.repeat(len(logits)), reduction="none")
        return nll.double() @ weights.double().repeat(len(logits)) + 1e-3 * plane.square().sum()

    lowest = torch.tensor([[-5.0], [0.0], [0.0]]).expand(3, len(logits))
    return settings(minimise(loss, torch.zeros(3, len(logits)), 30, lowest)[0])


def _sharpening(experts: Experts, logits: Tensor, signs: Tensor, labels: Tensor) -> float:
    """Averaging is too modest on samples like the source's. The log temperature that mends it there, by NLL."""
    mixed = _mixture(experts, logits, signs)

    def loss(at_home: Tensor) -> Tensor:
        return cross_entropy(_sharpened(mixed, signs, at_home), labels) + 1e-3 * at_home.square()

    return float(minimise(loss, torch.zeros(()), 20)[0])


def _sharpened(mixed: Tensor, signs: Tensor, at_home: Tensor | float) -> Tensor:
    return mixed / (at_home * (-signs[1, :, None]) ** HOME_POWER).exp()


def _scaled(experts: Experts, logits: Tensor, signs: Tensor) -> Tensor:
    standard = ((signs - experts["usual"]) / experts["spread"]).clamp(-4, 4)
    return logits / (experts["level"][:, None] + experts["slopes"].T.to(standard) @ standard).exp()[..., None]


def _mixture(experts: Experts, logits: Tensor, signs: Tensor) -> Tensor:
    mixed = _scaled(experts, logits, signs).softmax(dim=2).mean(dim=0).clamp(min=1e-30).log()
    return _sharpened(mixed, signs, experts["at_home"])
