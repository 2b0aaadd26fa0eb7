"""The edge-aware layer, forward and backward, beside the same recursion in plain PyTorch."""

import importlib.util
from functools import partial

from tests.benchmarks.timing import Case

SHAPES = (8, 16, 64, 64), (4, 32, 128, 128), (1, 3, 256, 256)


def as_written(line, neighbour, weight):
    return line + weight * (neighbour - line)


def plain(layer, tuned, x):
    """Do as `layer`, by unbinding lines and stacking them. Indexing each line would take quadratic time.

    The `tuned` form makes the lines contiguous, and fuses each step into one operator.
    """
    import torch

    from mfif.models.nn._recursive import log_weights

    exponents = log_weights(*layer.guide_and_sigmas(x), layer.iterations, layer.distance)
    step, arrange = (torch.lerp, torch.Tensor.contiguous) if tuned else (as_written, lambda y: y)
    for iteration in range(layer.iterations):
        for axis, weights in zip((3, 2), (exponents * 2**iteration).exp().split(1, 1), strict=True):
            lines, links = (list(arrange(y.movedim(axis, 0)).unbind()) for y in (x, weights))
            for i in range(len(lines) - 1):
                lines[i + 1] = step(lines[i + 1], lines[i], links[i])
            for i in reversed(range(len(lines) - 1)):
                lines[i] = step(lines[i], lines[i + 1], links[i])
            x = torch.stack(lines).movedim(0, axis)
    return x


def cases():
    if importlib.util.find_spec("torch") is None:
        return
    import torch

    from mfif.models.nn import EdgeAware

    for shape in SHAPES:
        layer, x, gradient = EdgeAware(shape[1]), torch.randn(shape, requires_grad=True), torch.randn(shape)

        def both_ways(forward, x=x, layer=layer, gradient=gradient):
            return torch.autograd.grad(forward(x), [x, *layer.parameters()], gradient)

        for name, tuned, target in ("plain PyTorch", False, 10), ("tuned PyTorch", True, 5):
            ours, peer = partial(both_ways, layer), partial(both_ways, partial(plain, layer, tuned))
            torch.testing.assert_close(ours(), peer(), atol=1e-2, rtol=1e-2)
            yield Case(f"EdgeAware {'×'.join(map(str, shape))}", ours, peer, name, target)
