"""The restoration network, and on tensors what `kernels.fusion.restoration` does around it."""

import inspect
import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mfif.kernels.fusion import restoration
from mfif.kernels.fusion.restoration import CANDIDATES, INPUT_PLANES, OUTPUT_PLANES

WIDTHS = 32, 48, 64, 64  # At 1/2 to 1/16 of the input's size


def _conv(
    inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1, gain: float = 1
) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2 * dilation, dilation)
    nn.init.normal_(conv.weight, std=gain * (2 / conv.weight[0].numel()) ** 0.5)
    assert conv.bias is not None
    nn.init.zeros_(conv.bias)
    return conv


class _Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.conv = _conv(width, width, dilation=dilation, gain=0.4)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x + self.conv(x))


class Restorer(nn.Module):
    """A U-Net from (N, 16, H, W) `planes` to a weight for each candidate and a residual for each colour.

    Its output is exactly zero where all frames agree. H and W are multiples of 16.
    """

    def __init__(self) -> None:
        super().__init__()
        half, quarter, eighth, sixteenth = WIDTHS
        self.encoder = nn.ModuleList(
            [
                nn.Sequential(_conv(INPUT_PLANES, half, 4, 2, gain=0.6), nn.ReLU(), _Residual(half)),
                nn.Sequential(_conv(half, quarter, stride=2), nn.ReLU(), _Residual(quarter)),
                nn.Sequential(_conv(quarter, eighth, stride=2), nn.ReLU(), _Residual(eighth)),
                nn.Sequential(
                    _conv(eighth, sixteenth, stride=2),
                    nn.ReLU(),
                    _Residual(sixteenth),
                    _Residual(sixteenth, 2),
                ),
            ]
        )
        self.up = nn.ModuleList(_conv(c, f, 1, gain=0.5) for f, c in itertools.pairwise(WIDTHS))
        self.decoder = nn.ModuleList(_Residual(width) for width in WIDTHS[:-1])
        self.head = nn.Conv2d(half, 4 * OUTPUT_PLANES, 1, bias=False)
        nn.init.zeros_(self.head.weight)
        # Keeps the first steps small, and the residual, of which 1 is white, smaller still.
        gains = torch.tensor([0.5] * CANDIDATES + [0.05] * 3).repeat_interleave(4)
        self.gains = nn.Buffer(gains.view(-1, 1, 1, 1), persistent=False)

    def forward(self, planes: Tensor) -> Tensor:
        levels, x = [], planes
        for stage in self.encoder:
            levels.append(x := stage(x))
        for level in reversed(range(len(self.decoder))):
            x = self.decoder[level](
                F.relu(levels[level] + F.interpolate(self.up[level](x), scale_factor=2.0))
            )
        differing = F.interpolate(F.max_pool2d(planes[:, -1:], 8).tanh(), scale_factor=4.0)
        return F.pixel_shuffle(F.conv2d(x, self.head.weight * self.gains) * differing, 2)


def planes(images: Tensor, reduction: int) -> Tensor:
    """Turn (N, 5, 3, H, W) composites and candidates, on which white is 1, into the network's input.

    The first candidate is the missing detail, with each of its pixels repeated over its block.
    """
    reduced = images.flatten(1, 2)
    reduced = (F.avg_pool2d(reduced, reduction) if reduction > 1 else reduced).unflatten(1, (-1, 3))
    extent = (reduced[:, 3] - reduced[:, 2]).sum(1, keepdim=True)
    differences = torch.cat([reduced[:, 1], (reduced[:, 2:] - reduced[:, :1]).flatten(1, 2), extent], 1)
    root = (1 + float(restoration.DIFFERENCE_GAIN) * differences.abs()).sqrt()
    level, difference = inspect.unwrap(restoration.level_plane), inspect.unwrap(restoration.difference_plane)
    return torch.cat([level(reduced[:, 0]), difference(differences, root)], 1)


def restored(images: Tensor, output: Tensor) -> Tensor:
    """Return the (N, 3, H, W) composites, as the network's `output` changes them."""
    detail, reduction = images[:, 1], images.shape[-1] // output.shape[-1]
    if reduction > 1:
        reduced = output, detail[..., ::reduction, ::reduction]
        output, detail = (F.interpolate(x, images.shape[3:], mode="bilinear") for x in reduced)
    of_detail, weights, residual = output.split([1, CANDIDATES - 1, 3], 1)
    towards = (weights[:, :, None] * (images[:, 2:] - images[:, :1])).sum(1)
    return images[:, 0] + of_detail * detail + towards + residual
