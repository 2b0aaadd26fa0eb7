"""Y-Net: a Siamese encoder, and a decoder with edge-aware layers."""

import functools
import inspect

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mfif.kernels.fusion import decision
from mfif.models.nn import bounded_sigmas
from mfif.models.training.layers import Conv, Distance, Join, Stem, smoothed, together

_compress = inspect.unwrap(decision.compress)  # The formula of the kernels, here on tensors


def _enlarge(x: Tensor, factor: float) -> Tensor:
    return F.interpolate(x, scale_factor=factor)


def _encoder_stage(*convolutions: Conv) -> nn.Sequential:
    return nn.Sequential(*(layer for conv in convolutions for layer in (conv, nn.ReLU())))


class Residual(Conv):
    """A mirrored convolution added to its input."""

    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__(width, width, dilation=dilation, gain=0.4)
        self.rectify = nn.ReLU()

    def forward(self, x: Tensor) -> Tensor:
        return self.rectify(x + super().forward(x))


class Merge(nn.Module):
    """Adds the decoder's coarser features to the joined branches of the encoder."""

    def __init__(self, width: int, coarse: int, size: int) -> None:
        super().__init__()
        self.skip, self.up = Conv(width, width, size, gain=0.7), Conv(coarse, width, 1, gain=0.3)
        self.rectify = nn.ReLU()

    def forward(self, joined: Tensor, coarse: Tensor) -> Tensor:
        return self.rectify(self.skip(joined) + _enlarge(self.up(coarse), 2.0))


class EdgeAwareBlock(nn.Module):
    """A convolution, plus 16 features that were smoothed within learned edges by learned, local σs and σr."""

    def __init__(self, width: int, reach: float, distance: Distance) -> None:
        super().__init__()
        self.local = Conv(width, width, gain=0.9)
        self.features, self.back = Conv(width, 16, 1), Conv(16, width, 1, gain=0.5)
        self.guide, self.sigma = Conv(width, 2, 1, gain=0.1), Conv(width, 2, 1, mirror="even", gain=0.1)
        self.reach, self.distance, self.rectify = reach, distance, nn.ReLU()

    def forward(self, x: Tensor) -> Tensor:
        features, guide, sigma = together(x, self.features, self.guide, self.sigma)
        smooth = smoothed(features, guide, bounded_sigmas(sigma, self.reach), self.distance)
        return self.rectify(self.local(x) + self.back(smooth))


class Head(nn.Module):
    """From quarter resolution to a logit for each pixel, which a last edge-aware layer settles."""

    def __init__(self, width: int, distance: Distance) -> None:
        super().__init__()
        self.logit = Conv(width, 16, 1, mirror="odd", gain=0.1)
        self.guide = Conv(width, 16, 1, mirror="even", gain=0.1)
        self.sigma = Conv(width, 2, 1, mirror="even", gain=0.1)
        self.distance = distance

    def forward(self, x: Tensor) -> Tensor:
        logit, guide, sigma = together(x, self.logit, self.guide, self.sigma)
        sigma = _enlarge(bounded_sigmas(sigma - 1.5, 12), 4.0)  # The offset starts it off gently.
        return smoothed(F.pixel_shuffle(logit, 4), F.pixel_shuffle(guide, 4), sigma, self.distance)


class YNet(nn.Module):
    """Maps two frames' (N, 4, H, W) `planes` to the (N, 1, H, W) logit of taking the second.

    Swapping the frames negates the logit. H and W are multiples of 16.
    """

    def __init__(self, distance: Distance = "wang") -> None:
        super().__init__()
        plain = functools.partial(Conv, mirror=None)
        # Each list runs from 1/4 to 1/16 of the input's size.
        self.encoder = nn.ModuleList(
            [
                _encoder_stage(Stem(decision.PLANES, 16, 4, stride=2, mirror=None), plain(16, 32, stride=2)),
                _encoder_stage(plain(32, 32, stride=2), plain(32, 32)),
                _encoder_stage(plain(32, 48, stride=2), plain(48, 48)),
            ]
        )
        self.joins = nn.ModuleList([Join(32, 32), Join(32, 48), Join(48, 64)])
        self.merges = nn.ModuleList([Merge(32, 48, 3), Merge(48, 64, 1)])
        self.decoder = nn.ModuleList(
            [
                nn.Sequential(Residual(32), Residual(32)),
                EdgeAwareBlock(48, 10, distance),
                nn.Sequential(
                    Residual(64), Residual(64, 2), Residual(64, 4), EdgeAwareBlock(64, 6, distance)
                ),
            ]
        )
        self.head = Head(32, distance)

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        joined = []
        for stage, join in zip(self.encoder, self.joins, strict=True):
            a, b = stage(a), stage(b)
            joined.append(F.relu(join(a, b)))
        x = self.decoder[-1](joined.pop())
        for level in reversed(range(len(joined))):
            x = self.decoder[level](self.merges[level](joined[level], x))
        return self.head(x)


def planes(frames: Tensor, centre: Tensor, spread: Tensor, reduction: int) -> Tensor:
    """Turn (N, 3, H, W) frames into the network's input, as `network_input` does for inference."""
    values = (frames - centre) / (decision.SPREADS * spread)
    if reduction == 1:
        return F.pad(_compress(values), (0, 0, 0, 0, 0, 1))
    mean = F.avg_pool2d(values, reduction)
    variance = (F.avg_pool2d(values.square(), reduction) - mean.square()).mean(1, keepdim=True)
    detail = variance.clamp(min=0).sqrt() * float(decision.DETAIL_GAIN)
    return _compress(torch.cat([mean, detail], 1))
