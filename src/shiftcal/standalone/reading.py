"""A model's saved outputs, from npz, safetensors, Parquet or CSV. docs/your-model.md gives the layouts."""

import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from shiftcal.arrays import as_labels, as_matrix, as_numpy
from shiftcal.errors import InputError
from shiftcal.metrics.predictions import Predictions

if TYPE_CHECKING:
    from shiftcal.outputs import Outputs

NAMES = {
    **dict.fromkeys(["logit", "logits"], "logits"),
    **dict.fromkeys(["prob", "probs", "proba", "probability", "probabilities"], "probs"),
    **dict.fromkeys(["feature", "features"], "features"),
    **dict.fromkeys(["label", "labels"], "labels"),
    "classes": "classes",
}
LEAST_PROBABILITY = 1e-12  # A probability of 0 has no logit.


@dataclass(frozen=True)
class Saved:
    path: Path
    scores: np.ndarray  # N × K.
    are_logits: bool  # As the file names them: never guessed from their range.
    features: np.ndarray | None
    labels: np.ndarray | None
    classes: list[str] | None  # None where the columns are only numbered.

    @property
    def probs(self) -> np.ndarray:
        if not self.are_logits:
            return self.scores
        mass = np.exp(self.scores - self.scores.max(axis=1, keepdims=True))
        return mass / mass.sum(axis=1, keepdims=True)

    @property
    def outputs(self) -> "Outputs":
        from shiftcal.outputs import Outputs  # Scoring a file needs no torch.

        logits = self.scores if self.are_logits else np.log(self.scores.clip(min=LEAST_PROBABILITY))
        return Outputs(logits, self.features, self.labels)

    def in_order_of(self, classes: list[str] | None) -> "Saved":
        """With the columns in the order of another file's, or of a calibrator's, classes."""
        if classes is None or self.classes is None:
            return self
        if sorted(classes) != sorted(self.classes):
            differing = sorted(set(classes) ^ set(self.classes))
            raise InputError(f"{self.path} does not have the expected classes: they differ in {differing[:10]}.")
        order = np.array([self.classes.index(name) for name in classes])
        labels = None if self.labels is None else order.argsort()[self.labels]
        return replace(self, scores=self.scores[:, order], labels=labels, classes=classes)


def read_saved(path: Path, classes: list[str] | None = None, with_labels: bool = True) -> Saved:
    """`classes` names the columns of a file that does not name them itself."""
    if not path.is_file():
        raise InputError(f"there is no file {path}.")
    try:
        arrays = {name: array for name, array in _arrays(path).items() if with_labels or name != "labels"}
        return _checked(path, arrays, classes).in_order_of(classes)
    except InputError as error:
        raise InputError(str(error) if str(error).startswith(str(path)) else f"{path}: {error}") from None


def _arrays(path: Path) -> dict[str, Any]:
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv", ".txt", ".parquet"):
        from shiftcal.standalone.columns import read_columns

        return read_columns(path, NAMES)
    if suffix == ".npz":
        try:
            with zipfile.ZipFile(path), np.load(path, allow_pickle=False) as file:
                found = {name: file[name] for name in file if name.lower() in NAMES}
        except (zipfile.BadZipFile, EOFError):
            raise InputError("this is not an npz archive, or it is damaged. Save it with numpy.savez.") from None
        except ValueError:
            raise InputError("an array holds Python objects, which need unpickling. Save numbers or str.") from None
    elif suffix == ".safetensors":
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        try:
            found = {name: as_numpy(tensor) for name, tensor in load_file(path).items() if name.lower() in NAMES}
        except SafetensorError as error:
            raise InputError(f"this is not a safetensors file, or it is damaged ({error}).") from None
    else:
        raise InputError("save it as .npz, .safetensors, .parquet or .csv. Nothing that needs unpickling is read.")
    if len(arrays := {NAMES[name.lower()]: array for name, array in found.items()}) < len(found):
        raise InputError(f"two of {', '.join(found)} mean the same. Remove one.")
    return arrays


def _checked(path: Path, arrays: dict[str, Any], classes: list[str] | None) -> Saved:
    if "logits" not in arrays and "probs" not in arrays:
        raise InputError('it has no "logits" and no "probs". In a table, name the columns logit_0, logit_1 …')
    are_logits = "logits" in arrays
    scores = _finite(arrays, "logits" if are_logits else "probs", least_columns=2)
    features = _finite(arrays, "features") if "features" in arrays else None
    if features is not None and len(features) != len(scores):
        raise InputError(f"there are {len(scores)} rows of scores but {len(features)} of features.")
    if not are_logits:
        Predictions(scores, np.zeros(len(scores), int))
    own = np.asarray(arrays.get("classes", [])).astype(str).ravel().tolist()
    if own and (own != [str(number) for number in range(scores.shape[1])] or set(own) == set(classes or [])):
        classes = own
    if classes and not len(set(classes)) == len(classes) == scores.shape[1]:
        raise InputError(f"it has {scores.shape[1]} classes, where {len(set(classes))} are expected, each named once.")
    labels = _numbered(np.asarray(arrays["labels"]), classes, *scores.shape) if "labels" in arrays else None
    return Saved(path, scores, are_logits, features, labels, classes)


def _finite(arrays: dict[str, Any], name: str, least_columns: int = 1) -> np.ndarray:
    matrix = as_matrix(arrays[name], name, least_columns)
    if not (finite := np.isfinite(matrix).all(axis=1)).all():
        raise InputError(f"{name} must be finite, but row {finite.argmin()} (from 0) is empty, NaN or infinite.")
    return matrix


def _numbered(labels: np.ndarray, classes: list[str] | None, samples: int, count: int) -> np.ndarray:
    """Labels as column numbers, from class names or column numbers."""
    if labels.shape not in ((samples,), (samples, 1)):
        return as_labels(labels, samples, count)
    distinct, index = np.unique(labels.astype(int) if labels.dtype.kind == "b" else labels, return_inverse=True)
    words = [word.strip().removesuffix(".0") for word in distinct.astype(str)]
    columns = {str(number): number for number in range(count)}
    names = {name.removesuffix(".0"): number for number, name in enumerate(classes or columns)}
    folded = {name.casefold(): number for name, number in names.items()}
    by_name = [names.get(word, folded.get(word.casefold()) if len(folded) == count else None) for word in words]
    readings = [by_name]
    if labels.dtype.kind != "U" or not any(map(str.isdecimal, names)):  # Text beside numbered classes is a name.
        readings.append([columns.get(word) for word in words])
    valid = [reading for reading in readings if None not in reading]
    if valid and valid[0] != valid[-1]:
        raise InputError("the labels could be class names or column numbers, which differ. Save the names as text.")
    if not valid:
        position = min(readings, key=lambda reading: reading.count(None)).index(None)
        known = f"one of {', '.join(classes[:10])}{' …' * (count > 10)}" if classes else f"from 0 to {count - 1}"
        hint = " For class names, give --classes in column order." * (not classes and labels.dtype.kind == "U")
        row = int((index == position).argmax())
        raise InputError(f'labels must be {known}, but row {row} (from 0) has "{words[position]}".{hint}')
    return np.array(valid[0])[index.ravel()]
