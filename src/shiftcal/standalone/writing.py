"""Calibrated probabilities as files that `read_saved` reads back."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors.numpy import save

from shiftcal.errors import InputError
from shiftcal.files import replacing
from shiftcal.report.spreadsheet import spreadsheet


def prediction_table(probs: np.ndarray, classes: list[str] | None, labels: np.ndarray | None = None) -> pd.DataFrame:
    names = np.array(classes or [str(number) for number in range(probs.shape[1])])
    table = {"prediction": names[probs.argmax(axis=1)], "confidence": probs.max(axis=1)}
    if labels is not None:
        table["label"] = names[labels]
    return pd.DataFrame(table | {f"prob_{name}": column for name, column in zip(names, probs.T, strict=True)})


def write_probabilities(path: Path, probs: np.ndarray, classes: list[str] | None, labels: np.ndarray | None) -> None:
    arrays: dict[str, Any] = {"probs": probs} | ({} if labels is None else {"labels": labels})
    with replacing(path) as partial, partial.open("wb") as file:
        match path.suffix.lower():
            case ".csv":
                file.write(spreadsheet(prediction_table(probs, classes, labels)).encode())
            case ".parquet":
                prediction_table(probs, classes, labels).to_parquet(file)
            case ".npz":
                if classes:
                    names = arrays["classes"] = np.array(classes)
                    arrays |= {} if labels is None else {"labels": names[labels]}
                np.savez(file, **arrays)
            case ".safetensors":
                file.write(save(arrays))
            case _:
                raise InputError(f"{path} must end in .csv, .parquet, .npz or .safetensors.")
