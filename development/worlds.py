"""Train many small classifiers, and keep their outputs on every domain: `python development/worlds.py FAMILY DATA`.

A world is one classifier. Its source domains, its classes and its training are drawn at random.
"""

import copy
import sys
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import torch
from domains import SIDE, USUAL, domains
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn.functional import cross_entropy

from shiftcal import Outputs
from shiftcal.models.networks import timm_body
from shiftcal.models.small import lenet5

FOLDER = Path(".shiftcal/development")
TRAINED_ON = 0.6  # Of a source domain. The rest is held out.
# CIFAR-10's classes that look alike. A model that learns one of each pair can meet the other as a shift.
TWINS = np.array([(0, 8), (1, 9), (2, 6), (3, 5), (4, 7)])


def convnet():
    layers = []
    for inputs, outputs, stride in [(3, 16, 2), (16, 32, 1), (32, 48, 2), (48, 96, 2)]:
        layers += [nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())


def perceptron(inputs):
    return nn.Sequential(nn.Flatten(), nn.Linear(inputs, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU())


@torch.no_grad()
def through(network, inputs):
    return torch.cat([network.eval()(batch) for batch in inputs.split(100)])


def networks(family, pixels):
    """Each kind's name, its inputs, the maker of the part that trains, its worlds and its range of epochs."""

    def frozen(inputs, *layers):
        return {name: through(nn.Sequential(*layers), own[: 2 * USUAL]) for name, own in inputs.items()}

    yield "lenet", pixels, partial(lenet5, SIDE), 10, (6, 20)
    yield "convnet", pixels, convnet, 10, (4, 12)
    yield "perceptron", pixels, partial(perceptron, 3 * SIDE**2), 2, (4, 12)
    *early, last, pool, _ = timm_body("resnet18.a1_in1k", SIDE, pretrained=True).children()
    maps = frozen(pixels, nn.Upsample(64 if family == "cifar" else 32, mode="bilinear"), *early)
    yield "resnet-tuned", maps, lambda: copy.deepcopy(nn.Sequential(last, pool)), 6, (2, 4)
    features = frozen(maps, last, pool)
    yield "resnet-linear", features, nn.Identity, 4, (20, 60)
    yield "resnet-perceptron", features, partial(perceptron, 512), 3, (4, 20)
    side = 70 if family == "cifar" else 42
    dino = timm_body("vit_small_patch14_dinov2.lvd142m", side, pretrained=True)
    features = frozen(pixels, nn.Upsample(side, mode="bilinear"), dino)
    yield "dino-linear", features, nn.Identity, 7, (5, 30)
    yield "dino-perceptron", features, partial(perceptron, 384), 6, (3, 15)


def drawn_sources(inputs, from_nothing, rng):
    roomy = [name for name, own in inputs.items() if len(own) > USUAL]
    first = roomy[0] if rng.random() < 0.4 else rng.choice(roomy if from_nothing or rng.random() < 0.5 else [*inputs])
    return [first, *rng.choice([name for name in inputs if name != first], rng.choice([0, 0, 1, 2, 3]), replace=False)]


def drawn_classes(family, rng):
    """What each of the ten labels becomes, or −1, and which of them the model learns from."""
    count, becomes = rng.choice([10, 10, 10, 10, 7, 7, 5, 3, 2]), np.full(10, -1)
    if family == "cifar" and rng.random() < 0.2:
        becomes[TWINS] = np.arange(5)[:, None]
        return becomes, rng.permuted(TWINS, axis=1)[:, 0]
    becomes[learned := rng.choice(10, count, replace=False)] = np.arange(count)
    return becomes, learned


def trained(body, inputs, labels, epochs, rng):
    head = nn.Linear(through(body, inputs[:1]).shape[1], int(labels.max()) + 1)
    network, smoothing = nn.Sequential(body, head).train(), rng.choice([0, 0, 0, 0.1])
    optimiser = torch.optim.Adam(network.parameters(), 2e-3, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * (steps := len(labels) // 48))
    for _ in range(epochs):
        for rows in torch.randperm(len(labels)).tensor_split(steps):
            optimiser.zero_grad()
            cross_entropy(network(inputs[rows]), labels[rows], label_smoothing=smoothing).backward()
            optimiser.step()
            schedule.step()
    return head


def world(family, inputs, labels, maker, epochs, from_nothing, rng):
    sources, (becomes, learned) = drawn_sources(inputs, from_nothing, rng), drawn_classes(family, rng)
    new = {name: torch.from_numpy(becomes[own]) for name, own in labels.items()}
    rows, train = {name: np.flatnonzero(becomes[own[:USUAL]] >= 0) for name, own in labels.items()}, {}
    for name in sources:
        own = np.flatnonzero(np.isin(labels[name][: len(inputs[name])], learned))
        train[name], rows[name] = np.split(own, [int(TRAINED_ON * len(own))])
    data = (torch.cat([of[name][train[name]] for name in sources]) for of in (inputs, new))
    head, arrays = trained(body := maker(), *data, int(rng.integers(*epochs)), rng), {}
    for name, own in rows.items():
        features, role = through(body, inputs[name][own]), "source" if name in sources else "other"
        parts = {"logits": through(head, features), "features": features, "labels": new[name][own]}
        arrays |= {f"{role}/{name}/{part}": array.contiguous() for part, array in parts.items()}
    return arrays


def read_world(path):
    """Its held-out source domains, and its others."""
    arrays = load_file(path)
    names = sorted({key.rpartition("/")[0] for key in arrays})
    made = {name: Outputs(*(arrays[f"{name}/{part}"] for part in ("logits", "features", "labels"))) for name in names}
    return [[own for name, own in made.items() if name.startswith(role)] for role in ("source", "other")]


if __name__ == "__main__":
    torch.set_num_threads(1)
    family, made = sys.argv[1], domains(sys.argv[1], Path(sys.argv[2]))
    pixels = {name: (torch.from_numpy(own).permute(0, 3, 1, 2) - 115.0) / 58 for name, (own, _) in made.items()}
    labels = {name: own for name, (_, own) in made.items()}
    FOLDER.mkdir(parents=True, exist_ok=True)
    for kind, inputs, maker, count, epochs in networks(family, pixels):
        for name in (f"{family}-{kind}-{number}" for number in range(count)):
            torch.manual_seed(seed := zlib.crc32(name.encode()))
            arrays = world(family, inputs, labels, maker, epochs, inputs is pixels, np.random.default_rng(seed))
            save_file(arrays, FOLDER / f"{name}.safetensors")
            print(name, flush=True)
