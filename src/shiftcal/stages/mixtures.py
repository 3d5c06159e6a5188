"""One backbone's logits of blended images of one domain, for PseudoCal."""

import numpy as np
from torch import Tensor

from shiftcal.hardware import autocast
from shiftcal.models.extraction import batch_size
from shiftcal.models.images import Images
from shiftcal.models.mixing import mix_target
from shiftcal.stages.backbones import load_backbone, rows_of
from shiftcal.stages.data import pixels
from shiftcal.stages.task import Task


def make(task: Task) -> None:
    domain, (model, recipe) = task.settings["domain"], load_backbone(task)
    images = Images([(pixels(task, domain), rows_of(task, domain, task.settings["part"]))])
    device = next(model.parameters()).device

    def predict(batch: Tensor) -> Tensor:
        with autocast(device, recipe.precision):
            return model(batch)[1]

    mixed = mix_target(
        predict,
        lambda rows: images.pixels(rows.numpy(), device),
        len(images),
        batch_size=batch_size(images, device),
        seed=task.settings["seed"],
    )
    np.save(task.out / "logits.npy", mixed.logits.numpy())
    np.save(task.out / "labels.npy", mixed.labels.numpy())
