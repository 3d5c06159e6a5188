"""Outputs of a made-up, overconfident classifier under a known shift."""

import torch

from shiftcal import Outputs


def seeded(seed):
    return torch.Generator().manual_seed(seed)


def domain(samples=200, classes=4, width=8, shift=0.0, seed=0, sharpness=2.0):
    """Gaussian classes, moved by `shift` along every feature. The classifier is the same for all."""
    centres = torch.randn(classes, width, generator=seeded(1234)) * 2 / width**0.5
    generator = seeded(seed)
    labels = torch.randint(classes, (samples,), generator=generator)
    features = centres[labels] + torch.randn(samples, width, generator=generator) + shift
    return Outputs(sharpness * (features @ centres.T - centres.square().sum(1) / 2), features, labels)


def roles(samples=200, shift=0.5, **shape):
    def make(shift, seed):
        return domain(samples, shift=shift, seed=seed, **shape)

    return {
        "train": make(0, 1),
        "source": make(0, 2),
        "calibration": [make(-shift, 3), make(shift / 2, 4)],
        "target": make(shift, 5).without_labels(),
        "mixed_target": make(shift, 6),
        "oracle": make(shift, 7),
    }


def at_temperature(temperature, samples=20_000, classes=5, seed=0, features=None):
    """Logits whose labels really follow softmax(z / temperature)."""
    generator = seeded(seed)
    logits = 3 * torch.randn(samples, classes, generator=generator)
    labels = torch.multinomial((logits / temperature).softmax(1), 1, generator=generator)[:, 0]
    return Outputs(logits, features, labels)
