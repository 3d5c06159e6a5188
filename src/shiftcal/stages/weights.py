"""Pretrained weights, copied into the store so that compute nodes need no network."""

import os

from safetensors.torch import save_file

from shiftcal.errors import InputError
from shiftcal.models.networks import timm_body
from shiftcal.stages.task import Task


def make(task: Task) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        body = timm_body(**task.settings, pretrained=True)
    except Exception as error:  # The hub's client, timm and the network each have their own.
        raise InputError(
            f"could not get the weights of {task.settings['architecture']}: {error}\n"
            "Connect to huggingface.co, or point HF_HOME at a cache that holds them."
        ) from None
    save_file(
        {name: tensor.contiguous() for name, tensor in body.state_dict().items()},
        task.out / "body.safetensors",
    )
