"""What the methods that choose among the coefficients of a transform share."""

from collections.abc import Callable, Iterator

import numpy as np

from mfif.core.arrays import to_dtype, whole
from mfif.core.frames import Frame
from mfif.fusion._focus import around, channel_weights, patched
from mfif.fusion._registry import Fused, Request
from mfif.fusion._streaming import Ranking
from mfif.kernels.filters.separable import box_mean
from mfif.kernels.runtime.arrays import Array

MOST_LEVELS = 10


def check_levels(levels: int) -> int:
    """Return the depth of a transform, or raise if it is out of range."""
    if whole(levels, "levels") > MOST_LEVELS:
        raise ValueError(f"levels is {levels}; pass at most {MOST_LEVELS}")
    return int(levels)


class Maps:
    """An index and a confidence from the finest band, as a transform has no one decision for a pixel."""

    def __init__(self) -> None:
        self.ranking: Ranking | None = None

    def add(self, frame: Frame, activity: Array) -> None:
        """Take in the (H, W) size of a frame's finest coefficients."""
        score = box_mean(activity, 7)
        self.ranking = self.ranking or Ranking(frame, score)
        self.ranking.add(frame, score)

    def attach(self, image: Array) -> Fused:
        """Return the image with the maps, if any frame was added."""
        return Fused(image, self.ranking.index(), self.ranking.confidence()) if self.ranking else Fused(image)


def fuse_wavelets(
    frames: Iterator[Frame],
    request: Request,
    analyse: Callable[[Array], list[Array]],
    synthesise: Callable[[list[Array]], Array],
    border: int,
) -> Fused:
    """Fuse by the rule of Li, Manjunath and Mitra (1995), and average the low band.

    `analyse` turns (C, H, W) planes into the low band and then the (C, bands, h, w) details of each level,
    coarsest first; `synthesise` undoes it. Its first `border` rows and columns at the finest level lie
    outside the image.
    """
    fused: list[Array] = []
    maps, count = Maps(), 0
    for frame in patched(frames):
        height, width, channels = frame.pixels.shape
        weights = channel_weights(channels, request)
        low, *details = analyse(np.moveaxis(frame.pixels, -1, 0).astype(np.float32, order="C"))
        if request.maps:
            finest = _size(details[-1], weights).sum(axis=0)[border:, border:]
            maps.add(frame, finest.repeat(2, axis=0).repeat(2, axis=1)[:height, :width])
        if fused:
            fused[0] += low
            for kept, new in zip(fused[1:], details, strict=True):
                np.copyto(kept, new, where=newer_wins(_size(new, weights), _size(kept, weights)))
        else:
            fused = [low, *details]
        count += 1
    fused[0] /= count
    image = to_dtype(synthesise(fused)[:, :height, :width], frame.pixels.dtype)
    return maps.attach(np.stack(list(image), axis=-1))


def _size(details: Array, weights: Array) -> Array:
    return np.abs(sum(weight * channel for weight, channel in zip(weights, details, strict=True)))


def newer_wins(new: Array, old: Array) -> Array:
    """Compare the largest coefficients in 3×3 windows, then let the majority of a window decide."""
    new, old = around(np.maximum, new), around(np.maximum, old)
    # Neighbouring windows share their largest value, so ties come in patches. They abstain.
    return around(np.add, (new > old).view(np.int8) - (new < old).view(np.int8)) > 0
