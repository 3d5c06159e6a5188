"""Classifiers that take uint8 images and give features and logits."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from shiftcal.errors import InputError, unknown
from shiftcal.hardware import full_precision
from shiftcal.models.small import FOR_POINTS, OWN


class Network(nn.Module):
    """A body that makes features, and one linear layer on top."""

    mean: Tensor
    std: Tensor

    def __init__(self, body: nn.Module, width: int, classes: int, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.body, self.head = body, nn.Linear(width, classes)
        self.register_buffer("mean", 255 * torch.tensor(mean))
        self.register_buffer("std", 255 * torch.tensor(std))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.body.train(mode and next(self.body.parameters()).requires_grad)  # Frozen means its statistics too.
        return self

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """From N × height × width × 3 pixels in 0 … 255, which is channels-last already, or from N × F features."""
        features = images
        if images.ndim == 4:
            features = self.body(((images - self.mean) / self.std).permute(0, 3, 1, 2)).float()
        with full_precision(features):
            return features, self.head(features)  # Confidence needs more digits than bfloat16 has.


def new_network(architecture: str, classes: int, image_size: int, normalise: bool = True) -> Network:
    """With random weights."""
    mean: Sequence[float] = (0.5, 0.5, 0.5)
    std = mean
    if architecture in OWN:
        build, width = OWN[architecture]
        body = build(image_size)
    else:
        body = timm_body(architecture, image_size)
        width, mean, std = body.head_hidden_size, body.pretrained_cfg["mean"], body.pretrained_cfg["std"]
    if architecture == FOR_POINTS:
        mean, std = (0.0,) * 2, (1 / 255,) * 2
    elif not normalise:
        mean, std = (0.0,) * 3, (1.0,) * 3
    return Network(body, width, classes, mean, std)


def timm_body(architecture: str, image_size: int, pretrained: bool = False) -> Any:
    """Pretrained weights come from the Hugging Face hub, or its local cache."""
    import timm  # Two seconds that the small networks do not need.

    fixed_size = timm.models.get_pretrained_cfg_value(architecture, "fixed_input_size")
    size = {"img_size": image_size} if fixed_size else {}
    return timm.create_model(architecture, pretrained=pretrained, num_classes=0, **size)


def measure(architecture: str, pretrained: bool, image_size: int) -> tuple[int, int]:
    """The numbers of features and of weights. Refuses a network that could not be trained as asked."""
    if architecture not in OWN:
        import timm

        known = {*OWN, *timm.list_models(), *timm.list_pretrained()}
        if architecture not in known:
            raise InputError(unknown("architecture", architecture, known).split(" Choose from")[0])
    if pretrained and (architecture in OWN or not timm.is_model_pretrained(architecture)):
        raise InputError(f'"{architecture}" has no pretrained weights. Set pretrained to false.')
    side = 1 if architecture == FOR_POINTS else image_size
    try:
        network = new_network(architecture, 2, image_size).eval()
        with torch.no_grad():
            features, _ = network(torch.zeros(1, side, side, len(network.mean)))
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f'"{architecture}" cannot take {image_size} px images ({error}). Raise data.image_size.'
        ) from None
    return features.shape[1], sum(weight.numel() for weight in network.parameters())
