"""The one training loop. Every objective plugs into it."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from time import monotonic
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from shiftcal.files import replacing
from shiftcal.hardware import autocast, best_device
from shiftcal.models.extraction import extract
from shiftcal.models.images import Images, augment, batches
from shiftcal.models.networks import Network, new_network
from shiftcal.models.objectives.base import Batch, Objective
from shiftcal.models.recipe import Recipe
from shiftcal.progress import Progress, log
from shiftcal.roles import Role


def new_model(
    recipe: Recipe, objective: Objective, classes: int, image_size: int, start: dict[str, Tensor]
) -> nn.Module:
    """The objective's model on the best device, with whichever weights `start` holds."""

    def network(other_outputs: int | None = None) -> Network:
        made = new_network(recipe.architecture, other_outputs or classes, image_size, recipe.normalise)
        own = {name: tensor for name, tensor in start.items() if name.startswith("body.") or not other_outputs}
        made.load_state_dict(own, strict=False)
        made.body.requires_grad_(not recipe.frozen)
        return made

    return objective.build(network).to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]


@dataclass
class History:
    """All that a checkpoint holds beside the weights and the optimiser."""

    step: int = 0
    loss_so_far: Any = 0.0  # Summed over this epoch's samples.
    curves: list[dict[str, float]] = field(default_factory=list)
    best_epoch: int = 0
    best_weights: dict[str, Tensor] | None = None


def train(
    model: nn.Module,
    recipe: Recipe,
    objective: Objective,
    data: dict[Role, Images],
    seed: int,
    checkpoint: Path,
    checkpoint_seconds: float = 120,
) -> History:
    """Train in place, resuming from `checkpoint` if it exists.

    Each step's randomness follows from the seed and the step's number alone, so a resumed run needs no
    generator state and, on the CPU, ends at the same weights as an unbroken one.
    """
    device = next(model.parameters()).device
    optimiser = torch.optim.Adam(model.parameters(), recipe.learning_rate, fused=True)
    history = _resume(checkpoint, model, optimiser)
    if recipe.frozen and not (recipe.flip or recipe.shift):  # Every epoch would compute the same features.
        data = {role: _as_features(model, images, recipe, checkpoint.parent) for role, images in data.items()}
    if device.type == "cuda" and sum(images.bytes for images in data.values()) < torch.cuda.mem_get_info()[0] / 3:
        for images in data.values():
            images.keep_on(device)
    samples, saved_at = len(data[Role.TRAIN]), monotonic()
    steps = math.ceil(samples / recipe.batch_size)
    progress = Progress("step", steps * recipe.epochs)

    for epoch in range(history.step // steps, recipe.epochs):
        if recipe.patience and epoch - history.best_epoch >= recipe.patience:
            break
        model.train()
        order = np.random.default_rng([seed, 0, epoch]).permutation(samples)
        for index in batches(order, recipe.batch_size)[history.step - epoch * steps :]:
            if monotonic() - saved_at >= checkpoint_seconds:
                _save(checkpoint, model, optimiser, history)
                saved_at = monotonic()
            if recipe.schedule == "cosine":
                turned = math.pi * history.step / (steps * recipe.epochs)
                optimiser.param_groups[0]["lr"] = recipe.learning_rate * (1 + math.cos(turned)) / 2
            with autocast(device, recipe.precision):
                loss = objective.loss(model, _batch(data, index, objective, recipe, seed, history.step, device))
            if recipe.head_l2:
                loss = loss + recipe.head_l2 * model.get_submodule("head").get_parameter("weight").square().sum()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            history.loss_so_far = history.loss_so_far + loss.detach() * len(index)
            history.step += 1
            progress(history.step, f"epoch {epoch + 1} of {recipe.epochs}")
        _end_epoch(model, recipe, data, history)

    if history.best_weights is not None:
        model.load_state_dict(history.best_weights)
    return history


def _as_features(model: nn.Module, images: Images, recipe: Recipe, scratch: Path) -> Images:
    """Mapped from a nameless file, so that memory does not grow with the images."""
    scratch.mkdir(parents=True, exist_ok=True)
    with TemporaryFile(dir=scratch) as file:
        for _, features, _ in extract(model, images, recipe.precision):
            file.write(features.numpy().tobytes())
        file.flush()
        return images.with_features(np.memmap(file, np.float32, "r").reshape(len(images), -1))


def _batch(
    data: dict[Role, Images],
    index: np.ndarray,
    objective: Objective,
    recipe: Recipe,
    seed: int,
    step: int,
    device: torch.device,
) -> Batch:
    rng = np.random.default_rng([seed, 1, step])
    step_seed = int(rng.integers(2**62))
    torch.default_generator.manual_seed(step_seed)  # Dropout and augmentation.
    if device.type == "cuda":
        torch.cuda.manual_seed(step_seed)
    rows = {role: rng.integers(len(data[role]), size=len(index)) for role in sorted(objective.needs - {Role.TRAIN})}
    rows[Role.TRAIN] = index
    return Batch(
        {role: augment(data[role].pixels(rows[role], device), recipe.flip, recipe.shift) for role in rows},
        {role: data[role].labels(rows[role], device) for role in rows if role is not Role.TARGET},
        step,
    )


def _end_epoch(model: nn.Module, recipe: Recipe, data: dict[Role, Images], history: History) -> None:
    held_out = data[Role.SOURCE]
    nll = wrong = 0.0
    for index, _, logits in extract(model, held_out, recipe.precision):
        labels = held_out.labels(index, logits.device)
        nll += float(cross_entropy(logits, labels, reduction="sum"))
        wrong += int((logits.argmax(dim=1) != labels).sum())
    point = {
        "epoch": len(history.curves) + 1,
        "train_loss": float(history.loss_so_far) / len(data[Role.TRAIN]),
        "source_nll": nll / len(held_out),
        "source_error": wrong / len(held_out),
    }
    if not all(map(math.isfinite, point.values())):
        raise FloatingPointError(f"training diverged in epoch {point['epoch']}. Lower the learning rate.")
    log.debug(", ".join(f"{name} {value:.4g}" for name, value in point.items()))
    if not recipe.patience or all(point["source_nll"] < earlier["source_nll"] for earlier in history.curves):
        history.best_epoch = len(history.curves) + 1
        if recipe.patience:
            history.best_weights = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    history.curves.append(point)
    history.loss_so_far = 0.0


def _save(path: Path, model: nn.Module, optimiser: torch.optim.Optimizer, history: History) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        torch.save([model.state_dict(), optimiser.state_dict(), vars(history)], file)


def _resume(path: Path, model: nn.Module, optimiser: torch.optim.Optimizer) -> History:
    if not path.exists():
        return History()
    weights, moments, history = torch.load(path, next(model.parameters()).device, weights_only=True)
    model.load_state_dict(weights)
    optimiser.load_state_dict(moments)
    log.info("resuming from step %d", history["step"])
    return History(**history)
