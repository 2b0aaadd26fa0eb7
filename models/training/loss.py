"""What the network is taught: the choice that comes closest to the truth."""

import torch
from torch import Tensor
from torch.nn import functional as F

LEVEL = 1 / 255
OUTLINE_WEIGHT = 5.0  # Against stray regions, which movement between the frames provokes
DECIBEL_WEIGHT = 0.07


def _cost(frame: Tensor, truth: Tensor) -> Tensor:
    """Return the local error of an (N, 4, H, W) ideal frame, whose last channel is its blur radius."""
    error = F.avg_pool2d((frame[:, :3] - truth).square().mean(1, keepdim=True), 3, 1, 1)
    # Where nothing tells the frames apart, the one in focus wins, which keeps flat regions whole.
    return error + LEVEL**2 * (0.02 + 2 * frame[:, 3:].square().log1p())


def psnr(image: Tensor, truth: Tensor) -> Tensor:
    """Return each image's PSNR in dB, which levels off at 50 so that easy scenes do not dominate."""
    return -10 * ((image - truth).square().mean((1, 2, 3)) + 1e-5).log10()


def preference(a: Tensor, b: Tensor, truth: Tensor) -> Tensor:
    """Return, from −1 to 1, how clearly `b` is closer to the truth than `a`."""
    return (_cost(a, truth) / _cost(b, truth)).log().tanh()


def loss(logit: Tensor, right: Tensor, a: Tensor, b: Tensor, truth: Tensor, emphasis: Tensor) -> Tensor:
    """Score the logit of taking `b` over `a`, given the `preference` on them.

    The frames are free of noise, so the network gains nothing by averaging them.
    """
    choice = F.binary_cross_entropy_with_logits(logit, (right > 0).float(), right.abs() * emphasis)
    weight = logit.sigmoid()
    outlines = weight.diff(dim=2).abs().mean() + weight.diff(dim=3).abs().mean()
    decibels = psnr(torch.lerp(a[:, :3], b[:, :3], weight), truth).mean()
    return choice + OUTLINE_WEIGHT * outlines - DECIBEL_WEIGHT * decibels
