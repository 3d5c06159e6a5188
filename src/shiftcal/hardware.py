"""Where networks run, and in what precision."""

from typing import Literal

import torch

Precision = Literal["auto", "float32", "bfloat16"]


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def uses_bfloat16(device: torch.device, precision: Precision) -> bool:
    """`auto` takes bfloat16 only where it is native: emulated, it is several times slower than float32."""
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def autocast(device: torch.device, precision: Precision) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=uses_bfloat16(device, precision))


def full_precision(like: torch.Tensor) -> torch.autocast:
    """Suspend autocast: a bfloat16 softmax saturates once two logits are 7 apart."""
    return torch.autocast(like.device.type, enabled=False)
