"""PseudoCal's labelled stand-in for the target: blends of two of its images (Hu et al. 2024)."""

from collections.abc import Callable

import torch
from torch import Tensor

from shiftcal.errors import InputError
from shiftcal.outputs import Outputs


@torch.no_grad()
def mix_target(
    predict: Callable[[Tensor], Tensor],
    images: Tensor | Callable[[Tensor], Tensor],
    count: int | None = None,
    *,
    ratio: float = 0.65,
    passes: int = 1,
    batch_size: int = 108,
    seed: int = 0,
) -> Outputs:
    """The logits of blended images, each labelled with the model's guess for its dominant image.

    `predict` maps a batch of images to logits. `images` is a tensor, or a function from row numbers to images
    together with their `count`. Only pairs that the model puts in different classes are blended.
    """
    fetch = images.__getitem__ if isinstance(images, Tensor) else images
    everything = torch.arange(len(images) if isinstance(images, Tensor) else count or 0)
    guesses = torch.cat([predict(fetch(rows)).argmax(dim=1).cpu() for rows in everything.split(batch_size)])
    generator = torch.Generator().manual_seed(seed)
    partners = torch.cat([torch.randperm(len(everything), generator=generator) for _ in range(passes)])
    pairs = torch.stack([everything.repeat(passes), partners], dim=1)
    pairs = pairs[guesses[pairs[:, 0]] != guesses[pairs[:, 1]]]
    if not len(pairs):
        raise InputError("PseudoCal found no two target images that the model puts in different classes.")
    logits = [
        predict(ratio * fetch(batch[:, 0]).float() + (1 - ratio) * fetch(batch[:, 1]).float()).float().cpu()
        for batch in pairs.split(batch_size)
    ]
    return Outputs(torch.cat(logits), labels=guesses[pairs[:, 0]])
