"""Batches from memory-mapped uint8 arrays."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


class Images:
    """Some rows of each of several N × height × width × 3 arrays, as one set. Nothing is read until asked."""

    def __init__(self, parts: Sequence[tuple[np.ndarray, np.ndarray]], labels: np.ndarray | None = None) -> None:
        self.arrays = [array for array, _ in parts]
        self.rows = np.concatenate([rows for _, rows in parts])
        self.owners = np.repeat(np.arange(len(parts)), [len(rows) for _, rows in parts])
        self._labels = labels
        self._resident: Tensor | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def with_features(self, features: np.ndarray) -> "Images":
        """The same samples, with a frozen body's features in place of their pixels."""
        return Images([(features, np.arange(len(self)))], self._labels)

    @property
    def bytes(self) -> int:
        return len(self) * self.arrays[0][0].nbytes

    def keep_on(self, device: torch.device) -> None:
        """Copy every image there once, so that a batch costs one gather and no transfer."""
        first = self.pixels(np.arange(1), device)
        resident = first.new_empty(len(self), *first.shape[1:])
        for index in batches(np.arange(len(self)), 1024):
            resident[index[0] : index[-1] + 1] = self.pixels(index, device)
        self._resident = resident

    def pixels(self, index: np.ndarray, device: torch.device) -> Tensor:
        if self._resident is not None:
            return self._resident[torch.from_numpy(index).to(device, non_blocking=True)]
        batch = np.empty((len(index), *self.arrays[0].shape[1:]), self.arrays[0].dtype)
        rows, owners = self.rows[index], self.owners[index]
        for owner, array in enumerate(self.arrays):
            batch[owners == owner] = array[rows[owners == owner]]
        return torch.from_numpy(batch).to(device, non_blocking=True)

    def labels(self, index: np.ndarray, device: torch.device) -> Tensor:
        if self._labels is None:
            raise RuntimeError("the labels of these images are withheld")
        return torch.from_numpy(self._labels[index]).to(device, non_blocking=True)


def batches(order: np.ndarray, size: int) -> list[np.ndarray]:
    """Nearly equal batches of at most `size`: a last batch of one sample would break batch normalisation."""
    return np.array_split(order, -(-len(order) // size))


def augment(pixels: Tensor, flip: bool, shift: int) -> Tensor:
    """Mirror and move each image at random, repeating its edges, as one gather on its device."""
    if not flip and not shift:
        return pixels
    count, height, width, _ = pixels.shape
    down, right = torch.randint(-shift, shift + 1, (2, count, 1), device=pixels.device)
    ys = (torch.arange(height, device=pixels.device) + down).clamp(0, height - 1)
    xs = (torch.arange(width, device=pixels.device) + right).clamp(0, width - 1)
    if flip:
        xs = torch.where(torch.rand(count, 1, device=pixels.device) < 0.5, xs.flip(1), xs)
    return pixels[torch.arange(count, device=pixels.device)[:, None, None], ys[:, :, None], xs[:, None, :]]
