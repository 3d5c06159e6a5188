"""Checked NumPy arrays from whatever the caller has: lists, NumPy, pandas or torch."""

from typing import Any

import numpy as np

from shiftcal.errors import InputError


def as_numpy(values: Any) -> np.ndarray:
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        if values.is_floating_point() and values.element_size() < 4:
            values = values.float()  # NumPy has no bfloat16.
    return np.asarray(values)


def as_matrix(values: Any, name: str, least_columns: int = 1) -> np.ndarray:
    """A float32 or float64 array with a row for each sample."""
    array = as_numpy(values)
    if array.dtype.kind not in "fiub":
        raise InputError(f"{name} must be numbers, but their type is {array.dtype}.")
    if array.ndim != 2 or not len(array) or array.shape[1] < least_columns:
        raise InputError(
            f"{name} must have a row for each sample and at least {least_columns} "
            f"column{'s' * (least_columns > 1)}, but their shape is {array.shape}."
        )
    return array if array.dtype == np.float64 else array.astype(np.float32, copy=False)


def as_labels(values: Any, samples: int, classes: int) -> np.ndarray:
    labels = as_numpy(values)
    if labels.shape != (samples,):
        raise InputError(f"labels must have shape ({samples},), one for each sample, not {labels.shape}.")
    if labels.dtype.kind not in "fiub":
        raise InputError(f"labels must be class numbers, but their type is {labels.dtype}.")
    bad = (labels < 0) | (labels >= classes)
    if labels.dtype.kind == "f":
        bad |= labels != np.round(labels)
    if bad.any():
        row = int(bad.argmax())
        raise InputError(f"labels must be whole numbers from 0 to {classes - 1}; row {row} has {labels[row]}.")
    return labels.astype(np.int64, copy=False)
