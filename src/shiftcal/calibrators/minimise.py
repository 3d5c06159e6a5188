"""L-BFGS for the calibrators whose loss is smooth and convex."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

# A pull toward the starting map, as strong as a hundredth of a sample. Without it, a class that is absent or
# separable would drive its parameters to infinity.
PRIOR = 0.01


def minimise(
    loss: Callable[[Tensor], Tensor], start: Tensor, max_iterations: int, lowest: Tensor | None = None
) -> tuple[Tensor, bool]:
    """The minimum, no lower than `lowest`, and whether the iterations ran out before it was reached."""
    from scipy.optimize import Bounds, minimize

    def as_tensor(point: np.ndarray) -> Tensor:
        return torch.tensor(point, dtype=start.dtype).reshape(start.shape)

    def value_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        value = loss(parameters := as_tensor(point).requires_grad_())
        return value.item(), torch.autograd.grad(value, parameters)[0].double().flatten().numpy()

    found = minimize(
        value_and_gradient,
        start.double().flatten().numpy(),
        jac=True,
        method="L-BFGS-B",
        bounds=None if lowest is None else Bounds(lowest.flatten().numpy()),
        options={"maxiter": max_iterations, "ftol": 1e-8},
    )
    return as_tensor(found.x), bool(found.nit >= max_iterations)
