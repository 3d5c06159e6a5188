"""Fit the weights in `shiftcal.calibrators.verdict` to the worlds' adaptation tasks: `python development/fit.py`."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
import torch
from tasks import adaptation, drawn
from torch.nn.functional import binary_cross_entropy_with_logits
from worlds import FOLDER

from shiftcal.calibrators.minimise import minimise
from shiftcal.calibrators.shift import unexplained_shift
from shiftcal.calibrators.solver import fit_temperature
from shiftcal.calibrators.verdict import QUIET, estimated_accuracy, log_odds, trust
from shiftcal.calibrators.views import prepared
from shiftcal.calibrators.witnesses import fit_witnesses, opinions

TASKS, SAMPLES = 36, 200  # From each world, and from each task.


def right(outputs):
    return (outputs.logits.argmax(dim=1) == outputs.labels).double()


def measured(path):
    torch.set_num_threads(1)
    rows = []
    for _, roles, tests in drawn(adaptation, path, TASKS):
        temperature = fit_temperature(roles["source"].logits, roles["source"].labels)
        scale = max(temperature, 1)
        source, target, test = (prepared(own, scale) for own in (*roles.values(), *tests.values()))
        shift = unexplained_shift(source, target, generator := torch.Generator().manual_seed(0))
        if shift.sigmas <= QUIET:
            continue
        witnesses, at_home, means = fit_witnesses(source, target, temperature / scale, shift, generator)
        some = test[torch.arange(SAMPLES) % len(test)]
        row = {"means": means, "chance": torch.tensor(1 / source.num_classes), "at_home": at_home}
        row |= {"accuracy": right(test).mean(), "odds": log_odds(opinions(witnesses, some), some), "right": right(some)}
        rows.append({name: value.double().numpy() for name, value in row.items()})
    return rows


def stacked(rows):
    return {name: torch.tensor(np.stack([row[name] for row in rows], axis=-1)) for name in rows[0]}


def miss(tasks, weights):
    return estimated_accuracy(tasks["at_home"], tasks["means"], tasks["chance"], weights) - tasks["accuracy"]


def accuracy_weights(tasks):
    """By the absolute error, since that is what ECE counts."""
    start = torch.full((4,), 0.3, dtype=torch.float64)
    return minimise(lambda weights: (miss(tasks, weights).square() + 1e-4).sqrt().mean(), start, 200)[0]


def confidence_weights(tasks, estimates):
    """By the log loss, with each task's mean confidence held to its estimate, as it will be in use."""

    def loss(weights):
        evidence = (trust(tasks["means"], tasks["chance"], weights)[:, None] * tasks["odds"]).sum(dim=0)
        for _ in range(12):
            evidence = evidence + estimates.logit() - evidence.sigmoid().mean(dim=0).logit()
        return binary_cross_entropy_with_logits(evidence, tasks["right"])

    return minimise(loss, torch.full((4,), 0.3, dtype=torch.float64), 50)[0]


if __name__ == "__main__":
    paths = sorted(FOLDER.glob("*.safetensors"))
    with ProcessPoolExecutor() as pool:
        worlds = list(pool.map(measured, paths))
    tasks = stacked(rows := [row for own in worlds for row in own])
    weights = accuracy_weights(tasks)
    print(f"{len(rows)} tasks from {len(paths)} worlds")
    print("ACCURACY_WEIGHTS", weights.numpy().round(2))
    print("CONFIDENCE_WEIGHTS", confidence_weights(tasks, miss(tasks, weights) + tasks["accuracy"]).numpy().round(2))
    print(f"The estimate misses by {100 * miss(tasks, weights).abs().mean():.2f} points")
    for family in ("cifar", "digits"):
        inside = torch.tensor(
            [path.stem.startswith(family) for path, own in zip(paths, worlds, strict=True) for _ in own]
        )
        own = accuracy_weights({name: value[..., inside] for name, value in tasks.items()})
        apart, together = (100 * miss(tasks, each)[~inside].abs().mean() for each in (own, weights))
        print(f"From {family} alone: {own.numpy().round(2)}. On the rest, they miss by {apart:.2f}, not {together:.2f}")
