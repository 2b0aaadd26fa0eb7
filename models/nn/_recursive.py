"""The domain transform under autograd, and the recursive filter through the kernels that inference uses."""

import inspect
from typing import Literal, Protocol

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from mfif.kernels.devices import choose_backend
from mfif.kernels.domain_transform import formulas
from mfif.kernels.domain_transform.adjoint import adjoint
from mfif.kernels.domain_transform.recursive import smooth
from mfif.kernels.runtime.arrays import DeviceArray
from mfif.kernels.runtime.backend import Backend
from mfif.models.graph import MOST_ITERATIONS

Distance = Literal["wang", "gastal"]


def recursive_filter(x: Tensor, guide: Tensor, sigmas: Tensor, iterations: int, distance: Distance) -> Tensor:
    """Filter (N, C, H, W) `x` within the edges of (N, G, H, W) `guide`, given σs and σr as (N, 2, H, W).

    This is `edge_aware` without its defaults, and is one node of an exported file.
    """
    if distance not in ("wang", "gastal"):
        raise ValueError(f"distance is {distance!r}; pass 'wang' or 'gastal'")
    if not (isinstance(iterations, int) and 1 <= iterations <= MOST_ITERATIONS):
        raise ValueError(f"iterations is {iterations!r}; pass a whole number from 1 to {MOST_ITERATIONS}")
    check_images(x, guide)
    if sigmas.shape != (x.shape[0], 2, *x.shape[2:]):
        raise ValueError(f"sigmas has shape {tuple(sigmas.shape)} and x {tuple(x.shape)}; pass (N, 2, H, W)")
    features, guide, sigmas = x.float(), guide.float(), sigmas.float()
    if torch.onnx.is_in_onnx_export():
        return torch.onnx.ops.symbolic(
            "mfif::EdgeAware",
            (features, guide, sigmas),
            {"distance": distance, "iterations": iterations},
            dtype=features.dtype,
            shape=features.shape,
            version=1,
        ).to(x.dtype)
    with torch.autocast(x.device.type, enabled=False):
        exponents = log_weights(guide.contiguous(), sigmas.contiguous(), iterations, distance)
        return _Smooth.apply(features.contiguous(), exponents, iterations).to(x.dtype)


def check_images(x: Tensor, guide: Tensor) -> None:
    """Raise unless these are batches of images that the kernels can take together."""
    for name, tensor in ("x", x), ("guide", guide):
        if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
            kind = getattr(tensor, "dtype", type(tensor).__name__)
            raise TypeError(f"{name} is {kind}; pass a floating-point PyTorch tensor")
        if tensor.ndim != 4 or 0 in tensor.shape:
            raise ValueError(f"{name} has shape {tuple(tensor.shape)}; pass (N, C, H, W), none of them 0")
    if (guide.shape[0], *guide.shape[2:]) != (x.shape[0], *x.shape[2:]):
        shapes = f"guide has shape {tuple(guide.shape)} and x {tuple(x.shape)}"
        raise ValueError(f"{shapes}; only their channels may differ")
    if x.device.type not in ("cpu", "cuda") or guide.device != x.device:
        raise ValueError(
            f"x is on {x.device} and guide on {guide.device}; put both on the CPU or one CUDA GPU"
        )


def log_weights(guide: Tensor, sigmas: Tensor, iterations: int, distance: Distance) -> Tensor:
    """Return (N, 2, H, W) logarithms of the first weights to the next pixel in the row, and in the column."""
    sigma_s, sigma_r = sigmas.unbind(1)
    rate, both = formulas.first_decay(iterations) / sigma_s, []
    for axis, end in (-1, (0, 1)), (-2, (0, 0, 0, 1)):
        slope = F.pad(guide.diff(dim=axis), end)
        if distance == "wang":
            sums = slope.square().sum(1), F.pad(slope.diff(dim=axis), end).abs().sum(1)
            length = inspect.unwrap(formulas.wang_distance)(*sums, sigma_s, sigma_r)
        else:
            length = inspect.unwrap(formulas.gastal_distance)(slope.abs().sum(1), sigma_s, sigma_r)
        both.append(rate * length)
    return torch.stack(both, 1)


def _views(*tensors: Tensor) -> tuple[Backend, list[DeviceArray]]:
    backend = choose_backend(None, tensors[0])
    return backend, [backend.view(x.detach()) for x in tensors]


class _Context(Protocol):
    saved_tensors: tuple[Tensor, ...]
    iterations: int

    def save_for_backward(self, *tensors: Tensor) -> None: ...


class _Smooth(torch.autograd.Function):
    """All iterations of the recursive filter. Only its inputs are kept for the backward pass."""

    @staticmethod
    def forward(ctx: _Context, features: Tensor, exponents: Tensor, iterations: int) -> Tensor:
        result, links = (
            torch.empty_like(features),
            F.threshold(exponents.exp(), float(formulas.NEGLIGIBLE), 0),
        )
        links[:, 0, :, -1] = links[:, 1, -1] = 0
        backend, (image, weights, out) = _views(features[..., None], links, result[..., None])
        smooth(backend, image, weights, iterations, out)
        ctx.save_for_backward(features, links)
        ctx.iterations = iterations
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx: _Context, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        features, links = ctx.saved_tensors
        to_features, to_exponents = (
            gradient.clone(memory_format=torch.contiguous_format),
            torch.zeros_like(links),
        )
        backend, arrays = _views(features, links, to_features, to_exponents)
        adjoint(backend, ctx.iterations, *arrays)
        return to_features, to_exponents, None
