"""Y-Net's building blocks."""

from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mfif.kernels.devices import choose_backend
from mfif.kernels.domain_transform import formulas as domain
from mfif.kernels.domain_transform.adjoint import adjoint
from mfif.kernels.domain_transform.recursive import smooth
from mfif.kernels.runtime.backend import Backend

Distance = Literal["wang", "gastal", "none"]
ITERATIONS = 2
STEM_GAIN = 6


class Conv(nn.Module):
    """A convolution whose weights are derived from fewer or better conditioned parameters.

    `mirror` says what swapping the halves of the input channels does to the output: it swaps its halves,
    leaves it alone or negates it. A decoder made of these treats both frames alike in a single pass.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: int = 3,
        *,
        stride: int = 1,
        dilation: int = 1,
        mirror: Literal["swap", "even", "odd"] | None = "swap",
        gain: float = 1.0,
    ) -> None:
        super().__init__()
        rows = outputs // 2 if mirror == "swap" else outputs
        deviation = gain * (2 / inputs / size**2) ** 0.5
        self.weight = nn.Parameter(torch.randn(rows, inputs, size, size) * deviation)
        self.bias = nn.Parameter(torch.zeros(rows))
        self.mirror = mirror
        padding = (size - 1) // 2 * dilation
        self.geometry: dict[str, Any] = {"stride": stride, "padding": padding, "dilation": dilation}

    def dense(self) -> tuple[Tensor, ...]:
        """Return the weight and bias of the equivalent plain convolution."""
        if self.mirror is None:
            return self.weight, self.bias
        swapped = self.weight.roll(self.weight.shape[1] // 2, 1)
        if self.mirror == "swap":
            return torch.cat([self.weight, swapped]), self.bias.repeat(2)
        sign = 1 if self.mirror == "even" else -1
        return self.weight + sign * swapped, self.bias * max(sign, 0)

    def set_dense(self, weight: Tensor, bias: Tensor) -> None:
        """Set the parameters so that the equivalent plain convolution has this weight and bias."""
        rows = len(self.weight)
        self.weight.copy_(weight[:rows].view_as(self.weight) / (2 if self.mirror in ("even", "odd") else 1))
        self.bias.copy_(bias[:rows])

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = self.dense()
        return F.conv2d(x, weight, bias, **self.geometry)


class Join(Conv):
    """A mirrored 1×1 convolution of both branches, which spares concatenating them."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(2 * inputs, outputs, 1)

    def dense(self) -> tuple[Tensor, ...]:
        weight, bias = super().dense()
        return *weight.chunk(2, 1), bias

    def forward(self, a: Tensor, b: Tensor) -> Tensor:  # type: ignore[override]
        for_a, for_b, bias = self.dense()
        return F.conv2d(a, for_a, bias) + F.conv2d(b, for_b)


class Stem(Conv):
    """The first convolution. Focus shows in faint differences between neighbours, so those are amplified."""

    def dense(self) -> tuple[Tensor, ...]:
        mean = self.weight.mean((2, 3), keepdim=True)
        return mean + STEM_GAIN * (self.weight - mean), self.bias

    def set_dense(self, weight: Tensor, bias: Tensor) -> None:
        mean = weight.mean((2, 3), keepdim=True)
        super().set_dense(mean + (weight - mean) / STEM_GAIN, bias)

    def forward(self, x: Tensor) -> Tensor:
        if not torch.is_autocast_enabled(x.device.type):
            return super().forward(x)
        with torch.autocast(x.device.type, enabled=False):  # bfloat16 would round those differences away.
            return super().forward(x).bfloat16()


def together(x: Tensor, *convolutions: Conv) -> tuple[Tensor, ...]:
    """Apply several narrow 1×1 convolutions as one, which reads `x` once."""
    weights, biases = zip(*(conv.dense() for conv in convolutions), strict=True)
    return F.conv2d(x, torch.cat(weights), torch.cat(biases)).float().split([len(b) for b in biases], 1)


def sigmas(raw: Tensor, reach: float) -> Tensor:
    """Turn two channels into local σs and σr. Bounding σs by `reach` is what lets tiles agree."""
    low, high = (
        raw.new_full((), 0.25),
        torch.cat([raw.new_full((1, 1, 1), reach), raw.new_full((1, 1, 1), 2)]),
    )
    return low + raw.sigmoid() * (high - low)


def edge_aware(features: Tensor, guide: Tensor, sigma: Tensor, distance: Distance) -> Tensor:
    """Filter (N, C, H, W) `features` within the edges of `guide`, given (N, 2, H, W) σs and σr."""
    if distance == "none":
        return features
    if torch.onnx.is_in_onnx_export():
        attributes: dict[str, Any] = {"distance": distance, "iterations": ITERATIONS}
        return torch.onnx.ops.symbolic(
            "mfif::EdgeAware",
            (features, guide, sigma),
            attributes,
            dtype=features.dtype,
            shape=features.shape,
            version=1,
        )
    features, guide, sigma = (x.contiguous() for x in (features, guide, sigma))
    along_rows, along_columns = _weights(guide.mT, sigma.mT, distance), _weights(guide, sigma, distance)
    for iteration in range(ITERATIONS):
        features = _Columns.apply(features.mT, along_rows ** (2**iteration))
        features = _Columns.apply(features.mT, along_columns ** (2**iteration))
    return features


def _weights(guide: Tensor, sigma: Tensor, distance: Distance) -> Tensor:
    """The first iteration's weights down columns: the kernels' own formulas, under autograd."""
    slope = F.pad(guide.diff(dim=2), (0, 0, 0, 1))
    sigma_s, sigma_r = sigma.unbind(1)
    if distance == "wang":
        bend = F.pad(slope.diff(dim=2), (0, 0, 0, 1))
        d = domain.wang_distance.py_func(slope.square().sum(1), bend.abs().sum(1), sigma_s, sigma_r)
    else:
        d = domain.gastal_distance.py_func(slope.abs().sum(1), sigma_s, sigma_r)
    return F.pad((domain.first_decay(ITERATIONS) * d / sigma_s)[:, :-1].exp(), (0, 0, 0, 1))


def _views(*tensors: Tensor) -> tuple[Backend, list[Any]]:
    backend = choose_backend(None, tensors[0])
    return backend, [backend.view(x.detach()) for x in tensors]


class _Columns(torch.autograd.Function):
    """The recursive filter down and up columns, through the kernels that inference uses."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, weights: Tensor) -> Tensor:
        features, weights = features.contiguous(), weights.contiguous()
        result, both = torch.empty_like(features), torch.stack([torch.zeros_like(weights), weights], 1)
        backend, (image, links, out) = _views(features[..., None], both, result[..., None])
        smooth(backend, image, links, 1, out)
        ctx.save_for_backward(features, weights, result)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        backend, arrays = _views(*ctx.saved_tensors, gradient.contiguous())
        both = torch.as_tensor(backend.get(adjoint(backend, *arrays)))
        return both[0], both[1].sum(1)
