"""A small training step is bound by launching its kernels, so on a GPU they are recorded once and replayed."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor


def replayed(step: Callable[..., None], device: torch.device) -> Callable[..., None]:
    """`step`, as a CUDA graph for each shape of its arguments. It must draw nothing at random, and work in place."""
    if device.type != "cuda":
        return step
    graphs: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}

    def record(slots: list[Tensor]) -> tuple[torch.cuda.CUDAGraph, list[Tensor]]:
        graph, main, side = torch.cuda.CUDAGraph(), torch.cuda.current_stream(), _side_stream(device)
        side.wait_stream(main)
        with torch.cuda.stream(side):
            step(*slots)  # The real step, which also sets up the libraries. Recording runs nothing.
            graph.capture_begin(capture_error_mode="thread_local")
            step(*slots)
            graph.capture_end()
        main.wait_stream(side)
        return graph, slots

    def replay(*arguments: Tensor) -> None:
        if (shapes := tuple(argument.shape for argument in arguments)) not in graphs:
            graphs[shapes] = record([argument.clone() for argument in arguments])
            return
        graph, slots = graphs[shapes]
        for slot, argument in zip(slots, arguments, strict=True):
            slot.copy_(argument)
        graph.replay()

    return replay


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """The default stream cannot record, and cuBLAS keeps a workspace for each other one."""
    return torch.cuda.Stream(device)
