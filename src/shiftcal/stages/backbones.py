"""One trained network, with its training curves."""

import os
from functools import cache

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from shiftcal.datasets.splits import HALVES, in_half
from shiftcal.files import write_json
from shiftcal.hardware import uses_bfloat16
from shiftcal.models.images import Images
from shiftcal.models.objectives.base import OBJECTIVES
from shiftcal.models.recipe import Recipe
from shiftcal.models.training import new_model, train
from shiftcal.roles import Role
from shiftcal.stages.data import pixels
from shiftcal.stages.task import Task


def make(task: Task) -> None:
    settings = task.settings
    recipe, objective = (
        Recipe(**settings["recipe"]),
        OBJECTIVES.create(settings["objective"], **settings["settings"]),
    )
    arrays = cache(lambda domain: pixels(task, domain))
    data = {}
    for role, parts in settings["roles"].items():
        chosen = [(domain, rows_of(task, domain, part)) for domain, part in parts]
        labels = None
        if role != Role.TARGET:
            labels = np.concatenate([np.load(task.inputs[f"data/{d}"] / "labels.npy")[rows] for d, rows in chosen])
        data[Role(role)] = Images([(arrays(domain), rows) for domain, rows in chosen], labels)

    torch.manual_seed(settings["seed"])
    start = load_file(task.inputs["weights"] / "weights.safetensors") if "weights" in task.inputs else {}
    model = new_model(recipe, objective, settings["classes"], settings["image_size"], start)
    every = float(os.environ.get("SHIFTCAL_CHECKPOINT_SECONDS", 120))
    history = train(model, recipe, objective, data, settings["seed"], task.checkpoint, every)

    weights = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    save_file(weights, task.out / "model.safetensors")
    stopped_early = recipe.patience is None or len(history.curves) - history.best_epoch >= recipe.patience
    diagnostics = {
        "kept_epoch": history.best_epoch,
        "reached_epoch_cap": not stopped_early,
        "used_bfloat16": uses_bfloat16(next(model.parameters()).device, recipe.precision),
    }
    write_json(task.out / "training.json", {"curves": history.curves, "diagnostics": diagnostics})


def rows_of(task: Task, domain: str, part: str) -> np.ndarray:
    if part not in HALVES:
        return np.load(task.inputs[f"split/{domain}"] / f"{part}.npy")
    rows, data = rows_of(task, domain, "small"), task.inputs[f"data/{domain}"]
    return rows[in_half(part, np.load(data / "labels.npy")[rows], np.load(data / "identities.npy")[rows])]


def load_backbone(task: Task) -> tuple[nn.Module, Recipe]:
    settings = task.settings_of("backbone")
    recipe, objective = (
        Recipe(**settings["recipe"]),
        OBJECTIVES.create(settings["objective"], **settings["settings"]),
    )
    model = new_model(recipe, objective, settings["classes"], settings["image_size"], {})
    model.load_state_dict(load_file(task.inputs["backbone"] / "model.safetensors"))
    return model.eval(), recipe
