"""The saved form of a calibrator: a safetensors file whose metadata holds a JSON tree of the rest."""

import json
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from shiftcal.errors import InputError
from shiftcal.files import write_atomically
from shiftcal.methods import Method

FORMAT = 1


def write(path: str | PathLike[str], fitted: Method) -> None:
    tensors: dict[str, Tensor] = {}

    def encode(value: Any, where: str) -> Any:
        if isinstance(value, Tensor):
            name = str(len(tensors))
            tensors[name] = value.detach().cpu().contiguous().clone()
            return {"$tensor": name}
        if isinstance(value, Method):
            state = {name: encode(item, name) for name, item in vars(value).items() if name.endswith("_")}
            return {"$method": value.name, "settings": value.settings, "state": state}
        if isinstance(value, list | tuple):
            return [encode(item, where) for item in value]
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return {key: encode(item, where) for key, item in value.items()}
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        raise InputError(
            f"{where} cannot be saved: it holds a {type(value).__name__}. "
            "Use tensors, numbers, text, and lists of those or dicts of them with text keys."
        )

    tree = json.dumps(encode(fitted, fitted.name))
    write_atomically(Path(path), save(tensors, {"shiftcal": json.dumps({"format": FORMAT, "tree": tree})}))


def read(path: str | PathLike[str], create: Callable[..., Any]) -> Any:
    try:
        with safe_open(path, framework="pt") as file:
            header = json.loads((file.metadata() or {})["shiftcal"])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, ValueError):
        raise InputError(f"{path} is not a calibrator that shiftcal saved, or it is damaged.") from None
    if header["format"] > FORMAT:
        raise InputError(f"{path} has format {header['format']}, from a newer shiftcal. Upgrade to read it.")

    def decode(node: dict[str, Any]) -> Any:
        if "$tensor" in node:
            return tensors[node["$tensor"]]
        if "$method" in node:
            fitted = create(node["$method"], **node["settings"])
            vars(fitted).update(node["state"])
            return fitted
        return node

    return json.loads(header["tree"], object_hook=decode)
