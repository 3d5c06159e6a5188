"""The small networks of the ECL paper, which timm does not have. Each is a body that ends in its features."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import pad


def mlp(image_size: int) -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.Linear(2, 100), nn.ReLU())


def lenet5(image_size: int) -> nn.Module:
    """Pooling before the ReLU gives the same values for a quarter of its work."""
    side = (image_size // 2 - 4) // 2
    return nn.Sequential(
        *(nn.Conv2d(3, 6, 5, padding=2), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(6, 16, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(16 * side**2, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU()),
    )


class Residual(nn.Module):
    """He et al. 2016, with the shortcut that has no weights: it strides, and pads the channels with zeros."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.stride, self.added = outputs // inputs, outputs - inputs
        self.path = nn.Sequential(*_normalised(inputs, outputs, self.stride), nn.ReLU(), *_normalised(outputs, outputs))

    def forward(self, x: Tensor) -> Tensor:
        shortcut = pad(x[:, :, :: self.stride, :: self.stride], (0, 0, 0, 0, 0, self.added)) if self.added else x
        return (self.path(x) + shortcut).relu_()


def resnet20(image_size: int) -> nn.Module:
    widths = [16] * 4 + [32] * 3 + [64] * 3
    return nn.Sequential(*_normalised(3, 16), nn.ReLU(), *map(Residual, widths, widths[1:]), *_pooled())


class Dense(nn.Sequential):
    """Huang et al. 2017: a layer's output joins its input."""

    def forward(self, input: Tensor) -> Tensor:
        return torch.cat([input, super().forward(input)], dim=1)


def densenet40(image_size: int, growth: int = 12) -> nn.Module:
    layers: list[nn.Module] = [nn.Conv2d(3, width := 16, 3, padding=1, bias=False)]
    for block in range(3):
        for _ in range(12):
            layers.append(Dense(nn.BatchNorm2d(width), nn.ReLU(), nn.Conv2d(width, growth, 3, padding=1, bias=False)))
            width += growth
        layers += [nn.BatchNorm2d(width), nn.ReLU()]
        layers += [nn.Conv2d(width, width, 1, bias=False), nn.AvgPool2d(2)] if block < 2 else _pooled()
    return nn.Sequential(*layers)


def _normalised(inputs: int, outputs: int, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False), nn.BatchNorm2d(outputs)]


def _pooled() -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten()]


# Each with its number of features. Any other name is timm's.
OWN: dict[str, tuple[Callable[[int], nn.Module], int]] = {
    "mlp": (mlp, 100),
    "lenet5": (lenet5, 84),
    "resnet20": (resnet20, 64),
    "densenet40": (densenet40, 448),
}
FOR_POINTS = "mlp"  # It takes the simulation's points, as they are.
