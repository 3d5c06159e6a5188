"""Calibration problems drawn from a world: other sizes, class frequencies, mixtures and numbers of classes."""

import zlib

import numpy as np
import torch
from worlds import read_world

from shiftcal import Outputs, metrics

# Concentrations of the Dirichlet distribution that class frequencies are drawn from, each with its chance.
FREQUENCIES = {"even": (1e4, 0.45), "uneven": (5, 0.35), "very uneven": (0.8, 0.12), "missing": (0.2, 0.08)}
MILD = 0.05  # A target whose error is no more than this above the source's.
LEAST = 80  # Samples in any set.


def is_mild(source, test):
    before, after = (metrics.error(own.logits.softmax(dim=1), own.labels) for own in (source, test))
    return after <= before + MILD


def shuffled(outputs, rng):
    return outputs[rng.permutation(len(outputs))]


def some(outputs, least, most, rng):
    return outputs[: int(np.exp(rng.uniform(np.log(least), np.log(most))))]


def skewed(outputs, concentration, rng):
    chances = rng.dirichlet([concentration] * outputs.num_classes)
    return outputs[rng.random(len(outputs)) < (chances / chances.max())[outputs.labels]]


def paired(outputs, rng):
    """Two images make one sample, whose class is the pair of theirs: K² classes."""
    first, second, classes = outputs, shuffled(outputs, rng), outputs.num_classes
    logits = (first.logits[:, :, None] + second.logits[:, None]).flatten(1)
    features = torch.cat([first.features[:, :256], second.features[:, :256]], dim=1)
    return Outputs(logits, features, first.labels * classes + second.labels)


def _frequencies(rng):
    return str(rng.choice([*FREQUENCIES], p=[chance for _, chance in FREQUENCIES.values()]))


def _setting(source, rng):
    """What the task is like, and the change that makes every one of its sets so."""
    pairs, bare = rng.random() < 0.12, rng.random() < 0.2

    def seen(outputs):
        outputs = paired(shuffled(outputs, rng), rng) if pairs else shuffled(outputs, rng)
        return outputs.without_features() if bare else outputs

    source = seen(Outputs.concat(source))
    return {"pairs": pairs, "bare": bare}, seen, skewed(source, 4, rng) if rng.random() < 0.25 else source


def adaptation(sources, others, rng):
    """One task's description, roles and tests, or None if the draw left too few samples."""
    about, seen, source = _setting(sources, rng)
    first, second = (seen(others[index]) for index in rng.choice(len(others), 2, replace=False))
    kind = rng.choice(["one", "two", "half at home"], p=[0.8, 0.12, 0.08])
    if kind == "half at home":
        home = source[::3]
        source, first = source[torch.arange(len(source)) % 3 > 0], Outputs.concat([first[: len(home)], home])
    test = shuffled(Outputs.concat([first, second]) if kind == "two" else first, rng)[:1000]
    test = skewed(test, FREQUENCIES[frequencies := _frequencies(rng)][0], rng)
    roles = {"source": some(source, 200, 3000, rng), "target": some(test, 100, 2000, rng)}
    if min(len(test), len(roles["source"])) < max(LEAST, 3 * source.num_classes):
        return None
    return about | {"frequencies": frequencies}, roles, {"target": test}


def generalization(sources, others, rng):
    about, seen, source = _setting(sources, rng)
    order, count = rng.permutation(len(others)), rng.choice([1, 2, 2, 3, 4])
    each = int(np.exp(rng.uniform(np.log(100), np.log(800))))
    calibration = [skewed(seen(others[index]), rng.choice([1e4, 6]), rng)[:each] for index in order[:count]]
    home, source = source[::3][:600], some(source[torch.arange(len(source)) % 3 > 0], 150, 1500, rng)
    tests = {f"target {index}": seen(others[index]) for index in order[count : count + 6]}
    tests = {name: skewed(test, rng.choice([1e4, 6]), rng)[:500] for name, test in tests.items()}
    if len(source) < max(LEAST, 2 * source.num_classes):
        return None
    return about, {"source": source, "calibration": calibration}, tests | {"home": home}


def drawn(protocol, path, draws):
    """That many tries at a task from one world."""
    world, seed = read_world(path), zlib.crc32(path.stem.encode())
    return filter(None, (protocol(*world, np.random.default_rng([seed, draw])) for draw in range(draws)))
