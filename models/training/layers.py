"""Y-Net's building blocks."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mfif.models.nn import recursive_filter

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
        self.geometry = stride, (size - 1) // 2 * dilation, dilation
        self.frozen: nn.ParameterList | None = None

    def freeze(self) -> None:
        """Hold the plain convolution's weights, so that an exported file need not derive them."""
        self.frozen = nn.ParameterList(x.contiguous() for x in self.dense())

    def dense(self) -> tuple[Tensor, ...]:
        """Return the weight and bias of the equivalent plain convolution."""
        return self.derive() if self.frozen is None else tuple(self.frozen)

    def derive(self) -> tuple[Tensor, ...]:
        """Compute `dense` from the parameters."""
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
        return F.conv2d(x, weight, bias, *self.geometry)


class Join(Conv):
    """A mirrored 1×1 convolution of both branches, which spares concatenating them."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(2 * inputs, outputs, 1)

    def derive(self) -> tuple[Tensor, ...]:
        weight, bias = super().derive()
        return *weight.chunk(2, 1), bias

    def forward(self, a: Tensor, b: Tensor) -> Tensor:  # type: ignore[override]
        for_a, for_b, bias = self.dense()
        return F.conv2d(a, for_a, bias) + F.conv2d(b, for_b)


class Stem(Conv):
    """The first convolution. Focus shows in faint differences between neighbours, so those are amplified."""

    def derive(self) -> tuple[Tensor, ...]:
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


def smoothed(features: Tensor, guide: Tensor, sigmas: Tensor, distance: Distance) -> Tensor:
    """Apply the edge-aware filter, unless this is the ablation's network without it."""
    return features if distance == "none" else recursive_filter(features, guide, sigmas, ITERATIONS, distance)
