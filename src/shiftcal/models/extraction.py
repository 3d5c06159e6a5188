"""Running a trained network over images."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from shiftcal.hardware import Precision, autocast
from shiftcal.models.images import Images, batches
from shiftcal.progress import Progress


@torch.no_grad()
def extract(model: nn.Module, images: Images, precision: Precision) -> Iterator[tuple[np.ndarray, Tensor, Tensor]]:
    """Row numbers with their float32 features and logits, a batch at a time, so memory stays flat."""
    device = next(model.eval().parameters()).device
    progress = Progress("image", len(images))
    for index in batches(np.arange(len(images)), batch_size(images, device)):
        with autocast(device, precision):
            features, logits = model(images.pixels(index, device))
        yield index, features.cpu(), logits.cpu()
        progress(index[-1] + 1)


def batch_size(images: Images, device: torch.device) -> int:
    """On a CPU, small enough that activations stay in the cache."""
    return max(1, (2**25 if device.type == "cuda" else 2**19) // images.arrays[0][0].size)
