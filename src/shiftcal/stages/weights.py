"""Starting weights, copied into the store so that compute nodes need neither the network nor the user's file."""

import os

from safetensors.torch import save_file

from shiftcal.errors import InputError
from shiftcal.models.checkpoints import checkpoint_weights, published_weights
from shiftcal.stages.task import Task
from shiftcal.store.hashes import sha256


def make(task: Task) -> None:
    settings = task.settings
    if "checksum" in settings:
        path = task.user_files[settings["checksum"]]
        weights = checkpoint_weights(path, settings["architecture"], settings["classes"], settings["image_size"])
        if settings["needs_head"] and "head.weight" not in weights:
            raise InputError(f"{path} has no last layer for {settings['classes']} classes. Set epochs, to train one.")
        if sha256(path) != settings["checksum"]:
            raise InputError(f"{path} changed after the run began. Run it again.")
    else:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        weights = published_weights(settings["architecture"], settings["image_size"])
    save_file(
        {name: tensor.contiguous().clone() for name, tensor in weights.items()},
        task.out / "weights.safetensors",
    )
