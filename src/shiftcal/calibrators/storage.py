"""The saved form of a calibrator: a safetensors file whose metadata holds a JSON tree of the rest."""

import json
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from shiftcal.errors import InputError
from shiftcal.files import write_atomically
from shiftcal.methods import Method

FORMAT = 1


def write(path: str | PathLike[str], fitted: Method) -> None:
    tensors: dict[str, Tensor] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, Tensor):
            name = str(len(tensors))
            tensors[name] = value.detach().cpu().contiguous().clone()
            return {"$tensor": name}
        return {"$method": value.name, "settings": value.settings, "state": value.state}

    tree = json.dumps(fitted, default=encode)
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
