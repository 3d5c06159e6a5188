"""What a classifier produced on a set of samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from shiftcal.arrays import as_labels, as_matrix
from shiftcal.errors import InputError


class Outputs:
    """Logits (N × K), and optionally the features behind them (N × F) and the true labels (N).

    Takes NumPy or torch, on any device, and holds float32 and int64 tensors on the CPU.
    """

    def __init__(self, logits: Any, features: Any = None, labels: Any = None) -> None:
        self.logits = _finite(logits, "logits", least_columns=2)
        self._features = None if features is None else _finite(features, "features")
        self._labels = None if labels is None else torch.tensor(as_labels(labels, *self.logits.shape).copy())
        if self._features is not None and len(self._features) != len(self):
            raise InputError(f"there are {len(self)} rows of logits but {len(self._features)} of features.")

    @property
    def has_features(self) -> bool:
        return self._features is not None

    @property
    def has_labels(self) -> bool:
        return self._labels is not None

    @property
    def features(self) -> Tensor:
        if self._features is None:
            raise InputError("these outputs have no features. Pass Outputs(logits=..., features=...).")
        return self._features

    @property
    def labels(self) -> Tensor:
        if self._labels is None:
            raise InputError("these outputs have no labels. Pass Outputs(logits=..., labels=...).")
        return self._labels

    @property
    def num_classes(self) -> int:
        return self.logits.shape[1]

    def __len__(self) -> int:
        return len(self.logits)

    def __getitem__(self, rows: Any) -> "Outputs":
        """The samples picked by a slice, a mask or a list of row numbers."""
        return unchecked(*(None if part is None else part[rows] for part in self._parts()))

    def __repr__(self) -> str:
        features = "no" if self._features is None else self._features.shape[1]
        labelled = "labelled" if self.has_labels else "unlabelled"
        return f"<Outputs: {len(self)} samples, {self.num_classes} classes, {features} features, {labelled}>"

    def clone(self) -> "Outputs":
        return unchecked(*(None if part is None else part.clone() for part in self._parts()))

    def without_labels(self) -> "Outputs":
        return unchecked(self.logits, self._features, None)

    def without_features(self) -> "Outputs":
        return unchecked(self.logits, None, self._labels)

    @staticmethod
    def concat(sets: Sequence["Outputs"]) -> "Outputs":
        """All the samples in order. Features and labels are kept if every set has them."""
        if len(sets) == 1:
            return sets[0]
        columns: Any = zip(*(outputs._parts() for outputs in sets), strict=True)
        return unchecked(*(None if any(p is None for p in parts) else torch.cat(parts) for parts in columns))

    def _parts(self) -> tuple[Tensor, Tensor | None, Tensor | None]:
        return self.logits, self._features, self._labels


def unchecked(*parts: Any) -> Outputs:
    """Outputs from logits, features and labels that are known to be sound, left on their device."""
    outputs = Outputs.__new__(Outputs)
    outputs.logits, outputs._features, outputs._labels = parts
    return outputs


def _finite(values: Any, name: str, least_columns: int = 1) -> Tensor:
    tensor = torch.from_numpy(np.require(as_matrix(values, name, least_columns), np.float32, ["C", "W"]))
    if not all(extreme.isfinite() for extreme in tensor.aminmax()):
        row = int((~tensor.isfinite()).any(dim=1).nonzero()[0])
        raise InputError(f"{name} must be finite, but row {row} holds NaN or infinity.")
    return tensor
