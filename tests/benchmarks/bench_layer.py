"""The edge-aware layer, forward and backward, beside the same recursion in plain PyTorch."""

import importlib.util
from functools import partial

from tests.benchmarks.timing import Case

SHAPES = (8, 16, 64, 64), (4, 32, 128, 128), (1, 3, 256, 256)


def plain(layer, x):
    """Do as `layer`. Unbinding and stacking is the fastest way: writing slices in place is quadratic."""
    import torch

    from mfif.models.nn import bounded_sigmas
    from mfif.models.nn._recursive import log_weights

    sigmas = bounded_sigmas(layer.sigma(x), layer.reach)
    exponents = log_weights(layer.guide(x), sigmas, layer.iterations, layer.distance)
    for iteration in range(layer.iterations):
        for axis, weights in zip((3, 2), (exponents * 2**iteration).exp().split(1, 1), strict=True):
            lines, links = (list(y.movedim(axis, 0).contiguous().unbind()) for y in (x, weights))
            for i in range(len(lines) - 1):
                lines[i + 1] = torch.lerp(lines[i + 1], lines[i], links[i])
            for i in reversed(range(len(lines) - 1)):
                lines[i] = torch.lerp(lines[i], lines[i + 1], links[i])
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

        ours, peer = partial(both_ways, layer), partial(both_ways, partial(plain, layer))
        torch.testing.assert_close(ours(), peer(), atol=1e-2, rtol=1e-2)
        yield Case(f"EdgeAware {'×'.join(map(str, shape))}", ours, peer, "plain PyTorch", 10)
