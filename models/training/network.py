"""Y-Net: a Siamese encoder, and a decoder with edge-aware layers."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mfif.kernels import decision
from mfif.models.training.layers import Conv, Distance, Join, Stem, edge_aware, sigmas, together


def _double(x: Tensor, k=2) -> Tensor:
    return F.interpolate(x, scale_factor=float(k))


def _encoder_stage(first: Conv, more: int) -> nn.Sequential:
    width = len(first.weight)
    convolutions = first, *(Conv(width, width, mirror=None) for _ in range(more))
    return nn.Sequential(*(layer for conv in convolutions for layer in (conv, nn.ReLU())))


class Residual(Conv):
    """A mirrored convolution added to its input."""

    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__(width, width, dilation=dilation, gain=0.4)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x + super().forward(x))


class Merge(nn.Module):
    """Adds the decoder's coarser features to the joined branches of the encoder."""

    def __init__(self, width: int, coarse: int, size: int) -> None:
        super().__init__()
        self.skip, self.up = Conv(width, width, size, gain=0.7), Conv(coarse, width, 1, gain=0.7)

    def forward(self, joined: Tensor, coarse: Tensor) -> Tensor:
        return F.relu(self.skip(joined) + _double(self.up(coarse)))


class EdgeAware(nn.Module):
    """A convolution, plus 16 features that were smoothed within learned edges by learned, local σs and σr."""

    def __init__(self, width: int, reach: float, distance: Distance) -> None:
        super().__init__()
        self.local = Conv(width, width, gain=0.9)
        self.features, self.back = Conv(width, 16, 1), Conv(16, width, 1, gain=0.5)
        self.guide, self.sigma = Conv(width, 2, 1, gain=0.1), Conv(width, 2, 1, mirror="even", gain=0.1)
        self.reach, self.distance = reach, distance

    def forward(self, x: Tensor) -> Tensor:
        features, guide, sigma = together(x, self.features, self.guide, self.sigma)
        smooth = edge_aware(features, guide, sigmas(sigma, self.reach), self.distance)
        return F.relu(self.local(x) + self.back(smooth))


class Head(nn.Module):
    """From half resolution to a logit for each pixel, which a last edge-aware layer settles."""

    def __init__(self, width: int, distance: Distance, k=2) -> None:
        super().__init__()
        self.k = k
        self.logit = Conv(width, k * k, 1, mirror="odd", gain=0.1)
        self.guide, self.sigma = (Conv(width, n, 1, mirror="even", gain=0.1) for n in (k * k, 2))
        self.distance = distance

    def forward(self, x: Tensor) -> Tensor:
        logit, guide, sigma = together(x, self.logit, self.guide, self.sigma)
        logit, guide = F.pixel_shuffle(logit, self.k), F.pixel_shuffle(guide, self.k)
        return edge_aware(logit, guide, _double(sigmas(sigma - 1.5, 12), self.k), self.distance)


class YNet(nn.Module):
    """Maps two frames' (N, 4, H, W) `planes` to the (N, 1, H, W) logit of taking the second.

    Swapping the frames negates the logit. H and W are multiples of 16. The lists run from 1/2 to 1/16 scale.
    """

    def __init__(self, distance: Distance = "wang", variant: str = "s") -> None:
        super().__init__()
        e1, e2, k1, k2, d1, d2 = {
            "q": (0, 0, 0, 3, 0, 2),
            "r": (0, 1, 0, 3, 0, 3),
            "s": (0, 0, 1, 1, 1, 2),
            "m": (0, 0, 3, 3, 1, 2),
            "n": (0, 1, 1, 3, 1, 1),
            "l": (1, 1, 3, 3, 2, 2),
        }[variant]
        branch, trunk = (16, 32, 32, 48), (16, 32, 48, 64)
        entries = [Stem(decision.PLANES, branch[0], 4, stride=2, mirror=None)]
        entries += [Conv(*widths, stride=2, mirror=None) for widths in itertools.pairwise(branch)]
        self.encoder = nn.ModuleList(map(_encoder_stage, entries, (e1, e2, 1, 1)))
        self.joins = nn.ModuleList(map(Join, branch, trunk))
        self.merges = nn.ModuleList(map(Merge, trunk, trunk[1:], (k1 or 1, k2, 1)))
        self.decoder = nn.ModuleList(
            [
                nn.Sequential(*(Residual(16) for _ in range(d1))),
                nn.Sequential(*(Residual(32) for _ in range(d2))),
                nn.Sequential(EdgeAware(48, 10, distance)),
                nn.Sequential(Residual(64), Residual(64, 2), Residual(64, 4), EdgeAware(64, 6, distance)),
            ]
        )
        self.fine = k1 > 0
        self.head = Head(16, distance) if k1 else Head(32, distance, 4)

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        joined = []
        for stage, join in zip(self.encoder, self.joins, strict=True):
            a, b = stage(a), stage(b)
            joined.append(F.relu(join(a, b)) if joined or self.fine else None)
        x = self.decoder[-1](joined.pop())
        for level in reversed(range(1 - self.fine, len(joined))):
            x = self.decoder[level](self.merges[level](joined[level], x))
        return self.head(x)


def planes(frames: Tensor, centre: Tensor, spread: Tensor, reduction: int) -> Tensor:
    """Turn (N, 3, H, W) frames into the network's input, as `mfif.kernels.reduce` does for inference."""
    values = (frames - centre) / (decision.SPREADS * spread)
    if reduction == 1:
        return F.pad(decision.compress.py_func(values), (0, 0, 0, 0, 0, 1))
    mean = F.avg_pool2d(values, reduction)
    variance = (F.avg_pool2d(values.square(), reduction) - mean.square()).mean(1, keepdim=True)
    detail = variance.clamp(min=0).sqrt() * float(decision.DETAIL_GAIN)
    return decision.compress.py_func(torch.cat([mean, detail], 1))
