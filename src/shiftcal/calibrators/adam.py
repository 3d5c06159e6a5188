"""The optimiser of every method that learns by gradient steps on cached features."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """Fused Adam on a list of tensors. `torch.optim.Adam` would spend a second importing the compiler."""

    def __init__(self, tensors: Sequence[Tensor], rate: float, epsilon: float = 1e-8) -> None:
        self.tensors = [tensor.requires_grad_() for tensor in tensors]
        self.rate, self.epsilon = rate, epsilon
        self.means = [torch.zeros_like(tensor) for tensor in tensors]
        self.squares = [torch.zeros_like(tensor) for tensor in tensors]
        self.steps = [tensor.new_zeros(()) for tensor in tensors]

    def step(self, loss: Tensor, decays: Sequence[float] = ()) -> None:
        """One step down `loss`, with a coupled weight decay for each tensor."""
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, self.tensors)]
        decays = decays or [0.0] * len(gradients)
        state = self.tensors, gradients, self.means, self.squares, self.steps
        for decay in set(decays):
            tensors, grads, means, squares, steps = (
                [part for part, own in zip(parts, decays, strict=True) if own == decay] for parts in state
            )
            with torch.no_grad():
                adam(
                    tensors, grads, means, squares, [], steps,
                    fused=True, amsgrad=False, maximize=False,
                    beta1=0.9, beta2=0.999, lr=self.rate, eps=self.epsilon, weight_decay=decay,
                )  # fmt: skip

    @torch.no_grad()
    def flush(self) -> None:
        """Weight decay drives unused weights toward subnormal numbers, on which many CPUs crawl. Zero them first."""
        for parts, least in ((self.tensors, 1e-12), (self.means, 1e-16), (self.squares, 1e-30)):
            for part in parts:
                torch.hardshrink(part, least, out=part)

    def keep(self, rows: Tensor) -> None:
        """Carry on with only these rows of every tensor."""
        self.tensors = [tensor.detach()[rows].requires_grad_() for tensor in self.tensors]
        self.means = [mean[rows] for mean in self.means]
        self.squares = [square[rows] for square in self.squares]
