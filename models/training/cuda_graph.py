"""A training step as a CUDA graph. The network is so small that launching its kernels would take longest."""

import functools
import gc
from collections.abc import Callable

import torch
from torch import Tensor

WARM_UP = 2  # Plain calls first, which compile the kernels and create the optimiser's state


@functools.cache
def _stream() -> torch.cuda.Stream:
    """The default stream cannot be recorded, and autograd wants all steps on the one that is."""
    return torch.cuda.Stream()


class GraphedStep:
    """Calls `step` with tensors of fixed shapes. On a GPU, each call overwrites the last one's results."""

    def __init__(self, step: Callable[..., tuple[Tensor, ...]]) -> None:
        self.step, self.calls = step, 0

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        if not inputs[0].is_cuda:
            return self.step(*inputs)
        self.calls += 1
        if self.calls <= WARM_UP:
            torch.cuda.synchronize()
            with torch.cuda.stream(_stream()):
                outputs = self.step(*inputs)
            torch.cuda.synchronize()
            return outputs
        if self.calls == WARM_UP + 1:
            gc.collect()  # Compiling leaves cycles that keep an earlier step's autograd nodes alive.
            self.inputs, self.graph = [x.clone() for x in inputs], torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph, stream=_stream(), capture_error_mode="relaxed"):
                self.outputs = self.step(*self.inputs)
        for fixed, given in zip(self.inputs, inputs, strict=True):
            fixed.copy_(given)
        self.graph.replay()
        return self.outputs
