"""Starting weights, from the hub or from the user's file, under the names that `Network` uses."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from shiftcal.errors import InputError
from shiftcal.models.networks import new_network, timm_body
from shiftcal.models.small import OWN

WRAPPERS = ("state_dict", "model_state_dict", "model")  # Where training scripts keep the weights.


def published_weights(architecture: str, image_size: int) -> dict[str, Tensor]:
    try:
        body = timm_body(architecture, image_size, pretrained=True)
    except Exception as error:  # The hub's client, timm and the network each have their own.
        raise InputError(
            f"could not get the weights of {architecture}: {error}\n"
            "Connect to huggingface.co, or point HF_HOME at a cache that holds them."
        ) from None
    return body.state_dict(prefix="body.")


def checkpoint_weights(path: Path, architecture: str, classes: int, image_size: int) -> dict[str, Tensor]:
    """The body, and the last layer too if it has one output for each class.

    The file holds the `state_dict` of timm's model of that name (torchvision's ResNets match), or of a
    backbone from shiftcal's store.
    """
    state, network = _read(path), new_network(architecture, classes, image_size)
    if architecture not in OWN and not any(name.startswith("body.") for name in state):
        last = f"{network.body.pretrained_cfg['classifier']}."  # type: ignore[index]
        state = {f"head.{n.removeprefix(last)}" if n.startswith(last) else f"body.{n}": t for n, t in state.items()}
    wanted = network.state_dict()
    fitting = {name: state[name] for name in wanted if name in state and state[name].shape == wanted[name].shape}
    body = (name for name in wanted if name.startswith("body.") and "num_batches_tracked" not in name)
    if lacking := [name.removeprefix("body.") for name in body if name not in fitting]:
        raise InputError(
            f"{path} is not a {architecture}: {len(lacking)} weights are missing or of another shape, such as "
            f"{lacking[0]}. Name the architecture that it was saved from."
        )
    return {name: tensor for name, tensor in fitting.items() if name.startswith(("body.", "head."))}


def _read(path: Path) -> dict[str, Tensor]:
    try:
        state: Any = (
            load_file(path) if path.suffix.lower() == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        )
        state = next((state[key] for key in WRAPPERS if isinstance(state.get(key), dict)), state)
        return {name.removeprefix("module.").removeprefix("_orig_mod."): t.detach() for name, t in state.items()}
    except OSError:
        raise
    except Exception:  # Unpickling and safetensors raise many kinds.
        raise InputError(
            f"{path} is damaged, or holds more than weights and would need unpickling. "
            "Save it again with torch.save(model.state_dict(), path)."
        ) from None
