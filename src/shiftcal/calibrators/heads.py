"""Small networks on frozen features, trained several at a time as batched matrix products."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from shiftcal.calibrators.adam import Adam
from shiftcal.hardware import Precision, uses_bfloat16
from shiftcal.progress import Progress

# Weight, bias, weight, bias …, shaped (heads, inputs, outputs) and (heads, 1, outputs).
Layers = list[Tensor]
# From logits (heads, N, K), the N row numbers and the heads' numbers, to each head's mean loss.
HeadLoss = Callable[[Tensor, Tensor, Tensor], Tensor]

CHUNK = 2048  # Rows in one forward pass outside training, to bound memory.
LOOK_EVERY = 20  # Epochs between looks at which heads have stopped, on a GPU. Their results are fixed already.


def forward(layers: Layers, features: Tensor, drop: Callable[[Tensor], Tensor] = lambda x: x) -> Tensor:
    """Every head's logits, (heads, N, K), from N × F features."""
    x = features
    for depth, (weight, bias) in enumerate(zip(layers[::2], layers[1::2], strict=True)):
        x = drop(x.relu_() if depth else x)
        x = torch.baddbmm(bias, x.expand(len(weight), -1, -1), weight)
    return x


@dataclass
class Trained:
    """Each head as it was at its best epoch."""

    layers: Layers
    errors: Tensor  # On the validation rows.
    epochs: Tensor
    reached_cap: bool  # Some head was still running at the last epoch allowed.


@dataclass(frozen=True, kw_only=True)
class Recipe:
    hidden: Sequence[int]
    dropout: float
    l2: float
    learning_rate: float
    batch_size: int
    max_epochs: int
    patience: int
    precision: Precision


def train_heads(
    recipe: Recipe,
    loss: HeadLoss,
    heads: int,
    classes: int,
    features: Tensor,
    labels: Tensor,
    split: tuple[Tensor, Tensor],
    seed: int,
) -> Trained:
    """Train on the first rows of `split`, and stop each head early on the second.

    The heads share their starting weights, batches and dropout masks, so they differ by their loss alone,
    and each ends where it would have if trained by itself. A head that stops leaves the batch.
    """
    device = features.device
    in_bfloat16 = uses_bfloat16(device, recipe.precision)
    train_rows, valid_rows = (rows.to(device) for rows in split)
    generator = torch.Generator(device).manual_seed(seed)
    best = _glorot([features.shape[1], *recipe.hidden, classes], heads, generator)
    optimiser = Adam([layer.clone() for layer in best], recipe.learning_rate, epsilon=1e-7)
    penalised = range(0, 2 * len(recipe.hidden), 2)  # The hidden weight matrices.
    decays = [2 * recipe.l2 * (index in penalised) for index in range(len(best))]

    def drop(x: Tensor) -> Tensor:
        if not recipe.dropout:
            return x
        kept = torch.rand(x.shape[-2:], generator=generator, device=device).ge_(recipe.dropout)
        return x * kept.div_(1 - recipe.dropout).to(x.dtype)

    def logits_of(rows: Tensor, training: bool) -> Tensor:
        # Inside another autocast block, as in `fit`, the cache would keep the first step's weights for ever.
        with torch.autocast(device.type, torch.bfloat16, enabled=in_bfloat16, cache_enabled=False):
            layers, batch = optimiser.tensors, features.index_select(0, rows)
            return (forward(layers, batch, drop) if training else forward(layers, batch)).float()

    running = torch.arange(heads, device=device)
    best_loss = torch.full((heads,), math.inf, device=device)
    errors, epochs = torch.ones_like(best_loss), torch.zeros_like(running)
    progress = Progress("epoch", recipe.max_epochs)
    for epoch in range(1, recipe.max_epochs + 1):
        order = train_rows[torch.randperm(len(train_rows), generator=generator, device=device)]
        for rows in order.split(recipe.batch_size):
            optimiser.step(loss(logits_of(rows, True), rows, running).sum(), decays)
        optimiser.flush()

        with torch.no_grad():
            total, wrong = torch.zeros(2, len(running), device=device)
            for rows in valid_rows.split(CHUNK):
                logits = logits_of(rows, False)
                total += loss(logits, rows, running) * len(rows)
                wrong += (logits.argmax(dim=2) != labels[rows]).sum(dim=1)
            total /= len(valid_rows)
            for index in penalised:
                total += recipe.l2 * torch.linalg.vector_norm(optimiser.tensors[index], dim=2).square().sum(dim=1)

            # Nothing here reads a value, which would make the host wait for a GPU.
            improved = (total < best_loss[running]) & (epoch - epochs[running] <= recipe.patience)
            latest = total, wrong / len(valid_rows), epoch, *optimiser.tensors
            for kept, new in zip((best_loss, errors, epochs, *best), latest, strict=True):
                kept.index_copy_(0, running, torch.where(improved.view(-1, *[1] * (kept.ndim - 1)), new, kept[running]))

        if device.type == "cpu" or epoch % LOOK_EVERY == 0 or epoch == recipe.max_epochs:
            patient = epoch - epochs[running] < recipe.patience
            if not patient.all():
                running = running[patient]
                optimiser.keep(patient)
            if not len(running):
                break
        progress(epoch, f"{len(running)} of {heads} heads still improving")
    return Trained([layer.cpu() for layer in best], errors.cpu(), epochs.cpu(), bool(len(running)))


def _glorot(sizes: list[int], heads: int, generator: torch.Generator) -> Layers:
    layers = []
    for inputs, outputs in pairwise(sizes):
        limit = math.sqrt(6 / (inputs + outputs))
        weight = torch.empty(inputs, outputs, device=generator.device)
        weight.uniform_(-limit, limit, generator=generator)
        layers += [weight.repeat(heads, 1, 1), weight.new_zeros(heads, 1, outputs)]
    return layers
