"""`auto` with calibration domains: the model and two more classifiers, each trusted less on a stranger sample."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize, one_hot

from shiftcal.calibrators.discriminant import gaussians
from shiftcal.calibrators.kernel import fit_kernels, regressed
from shiftcal.calibrators.minimise import minimise
from shiftcal.calibrators.views import masked, ruled_out, squared_distances
from shiftcal.outputs import Outputs, unchecked

LANDMARKS = 1500
SHRINKAGE = 0.2
NEIGHBOURS = 5
FOLDS = 4
MOST_SCORED = 2500  # Of each held-out part.
NEW_DOMAINS = 1 / 3  # The share of the evidence that comes from leaving out a domain, and not samples.
CAUTION = 0.25  # Log temperature for each standard deviation by which a sample is farther than the labelled ones.
HOME_POWER = 3  # Only a sample that looks very like the source's counts as one.

Experts = dict[str, Any]


def fit_experts(
    pooled: Outputs, sources: int, others: list[int], generator: torch.Generator
) -> tuple[Experts, Outputs]:
    """From that many samples of the source, and then those of each calibration domain.

    Also returns some of the samples, with the logits that they get from experts that did not learn from them.
    """
    order = torch.randperm(len(pooled), generator=generator)
    owner = torch.arange(1 + len(others)).repeat_interleave(torch.tensor([sources, *others]))
    domains = [rows for d in range(len(others)) if len(rows := order[owner[order] == 1 + d]) < len(pooled)]
    folds = [fold for fold in order.tensor_split(FOLDS) if len(fold)]
    parts, chosen = domains + folds, torch.randperm(len(pooled), generator=generator)[:LANDMARKS]
    scored = [rows[:MOST_SCORED] for rows in parts]

    # The kernel learns the class and, in one more column, whether a sample is from the source.
    members, directions = one_hot(pooled.labels, pooled.num_classes).float(), normalize(pooled.features)
    truth = torch.cat([members - 1 / pooled.num_classes, owner[:, None] == 0], dim=1)
    kernels, centre = fit_kernels(directions, truth, directions[chosen], parts), pooled.features.mean(dim=0)
    classes = gaussians(pooled.features - centre, members, SHRINKAGE, parts)
    panels = (
        {"kernel": kernel, "centre": centre, "means": means, "root": root.contiguous()}
        for kernel, (means, root) in zip(kernels, classes, strict=True)
    )
    experts = next(panels)
    held_out = [
        _evidence(panel, pooled.logits[rows], pooled.features[rows], torch.isin(chosen, part))
        for panel, rows, part in zip(panels, scored, parts, strict=True)
    ]

    scores, signs = (torch.cat(own, dim=1) for own in zip(*held_out, strict=True))
    sizes, rows = torch.tensor([len(own) for own in scored]), torch.cat(scored)
    shares = [share / len(kind) for kind, share in ((domains, NEW_DOMAINS), (folds, 1 - NEW_DOMAINS)) for _ in kind]
    weights = (torch.tensor(shares) / sum(shares) / sizes).repeat_interleave(sizes)
    familiar = slice(int(sizes[: len(domains)].sum()), None)
    spread, usual = torch.std_mean(signs[:, familiar], dim=1, correction=0, keepdim=True)
    experts |= {"usual": usual, "spread": spread.clamp(min=1e-3), "at_home": 0.0, "near": 0.0}
    experts |= _trust(experts, scores, signs, pooled.labels[rows], weights)
    if (at_home := owner[rows] == 0).any():
        # Caution begins past the labelled samples' usual distance, or the source's if that is more.
        experts["near"] = float(_standard(experts, signs[:, at_home])[:2].mean().relu())
        experts["at_home"] = _sharpening(experts, scores[:, at_home], signs[:, at_home], pooled.labels[rows[at_home]])
    seen = pooled[rows[familiar]]
    return experts, unchecked(_joint(experts, scores[:, familiar], signs[:, familiar]), seen.features, seen.labels)


def consulted(experts: Experts, batch: Outputs) -> Tensor:
    """Their joint logits, computed in float64 because the kernel's weights nearly cancel."""
    return _joint(experts, *_evidence(experts, batch.logits.double(), batch.features.double()))


def _evidence(panel: Experts, logits: Tensor, features: Tensor, unseen: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The experts' 3 × N × K scores, and 3 × N signs of a strange sample.

    It is far from the nearest landmarks (but for those that are `unseen`), far from every class, and unlike the source.
    """
    estimates, distances = regressed(panel["kernel"], normalize(features))
    if unseen is not None:
        distances.masked_fill_(unseen, 4.0)  # As far as unit vectors get.
    nearest = distances.topk(min(NEIGHBOURS, distances.shape[1]), largest=False).values
    whitened = (
        torch.linalg.solve_triangular(panel["root"].T.to(features), points.to(features), upper=True, left=False)
        for points in (features - panel["centre"], panel["means"])
    )
    to_class = (squared_distances(*whitened) + 1e-3).log()  # Heavy tails: far from every class, none stands out.
    signs = [(nearest + 1e-4).sqrt().mean(dim=1).log(), to_class.amin(dim=1), -estimates[:, -1].clamp(0, 1)]
    return torch.stack([logits, estimates[:, :-1], -to_class]), torch.stack(signs)


def _trust(experts: Experts, scores: Tensor, signs: Tensor, labels: Tensor, weights: Tensor) -> Experts:
    """Each expert's log temperature, as a plane that rises with each sign, by the NLL of their sum."""
    gaps = (scores - scores.amax(dim=2, keepdim=True))[:, ~ruled_out(scores[0])]
    sizes, standard = gaps.std(dim=1, correction=0).clamp(min=1e-6).log(), _standard(experts, signs)

    def settings(plane: Tensor) -> Experts:
        return {"level": sizes + plane[0], "slopes": plane[1:].clone()}

    def loss(plane: Tensor) -> Tensor:
        nll = cross_entropy(_summed(settings(plane), scores, standard), labels, reduction="none")
        return nll.double() @ weights.double() + 1e-3 * plane.square().sum()

    lowest = torch.tensor([[-5.0], [0.0], [0.0], [0.0]]).expand(4, len(scores))
    return settings(minimise(loss, torch.zeros(4, len(scores)), 30, lowest)[0])


def _sharpening(experts: Experts, scores: Tensor, signs: Tensor, labels: Tensor) -> float:
    """The other domains make it too modest on the source. The log temperature that mends it there, by NLL."""

    def loss(at_home: Tensor) -> Tensor:
        return cross_entropy(_joint(experts | {"at_home": at_home}, scores, signs), labels) + 1e-3 * at_home.square()

    return float(minimise(loss, torch.zeros(()), 20)[0])


def _standard(experts: Experts, signs: Tensor) -> Tensor:
    return ((signs - experts["usual"]) / experts["spread"]).clamp(-4, 4)


def _summed(experts: Experts, scores: Tensor, standard: Tensor) -> Tensor:
    return (scores / (experts["level"][:, None] + experts["slopes"].T.to(standard) @ standard).exp()[..., None]).sum(0)


def _joint(experts: Experts, scores: Tensor, signs: Tensor) -> Tensor:
    """A few calibration domains show too little of what distance costs, so `CAUTION` adds to what they taught."""
    standard = _standard(experts, signs)
    farther, homely = (standard[:2].mean(dim=0) - experts["near"]).relu(), (-signs[2]) ** HOME_POWER
    log_temperature = CAUTION * farther + experts["at_home"] * homely
    return masked(_summed(experts, scores, standard) / log_temperature.exp()[:, None], scores[0]).float()
