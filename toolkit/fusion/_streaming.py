"""Two ways to fuse frames one at a time: keep the best score, or fold a rule for pairs over the stack."""

from collections.abc import Callable, Iterator

import numpy as np

from mfif.core.frames import Frame
from mfif.fusion._focus import grey, where_covered, white_level
from mfif.fusion._registry import Fused, Request
from mfif.kernels.fusion.blending import blend, rank
from mfif.kernels.runtime.jit import Array


class Ranking:
    """The highest and the lowest focus score so far at each pixel, and the frame with the highest."""

    def __init__(self, reference: Frame, score: Array) -> None:
        self.best, self.worst = score.copy(), score.copy()
        # Held as float32, which the kernel's vectors are made of.
        self._numbers = np.full(score.shape, reference.number, np.float32)

    def add(self, frame: Frame, score: Array) -> None:
        """Take in a frame's (H, W) float32 score where it covers. The earlier frame wins a tie."""
        if frame.valid is not None:  # The lowest score so far changes nothing.
            score = np.where(frame.valid, score, self.worst)
        rank(np.ascontiguousarray(score), frame.number, self.best, self.worst, self._numbers)

    def leads(self, frame: Frame) -> Array:
        """Return uint8 ones where `frame` has the highest score, and zeros elsewhere."""
        return (self._numbers == frame.number).view(np.uint8)

    def index(self) -> Array:
        """Return the number of the frame with the highest score."""
        return self._numbers.astype(np.int32)

    def confidence(self) -> Array:
        """Return 1 − lowest / highest. The runner-up would say little: in a deep stack it is always close."""
        spread = self.best - np.maximum(self.worst, 0)
        return np.divide(spread, self.best, out=np.zeros_like(spread), where=self.best > 0)


def select(frames: Iterator[Frame], request: Request, score: Callable[[Array], Array]) -> Fused:
    """Copy each pixel from the frame with the highest score.

    `score` maps a frame's grey plane, on which white is 1, to float32 values in proportion to contrast.
    """
    reference = next(frames)

    def scored(frame: Frame) -> Array:
        level = white_level(frame, request)
        return score(grey(frame.pixels, request, level)) * np.float32(level)

    image, ranking = reference.pixels.copy(), Ranking(reference, scored(reference))
    for frame in frames:
        ranking.add(frame, scored(frame))
        blend(image, frame.pixels, ranking.leads(frame), image)
    return Fused(image, ranking.index(), ranking.confidence()) if request.maps else Fused(image)


def until_last(frames: Iterator[Frame]) -> Iterator[tuple[Frame, bool]]:
    """Yield each frame, and whether it is the last."""
    frame = next(frames, None)
    while frame is not None:
        following = next(frames, None)
        yield frame, following is None
        frame = following


PairRule = Callable[[Array, Array], tuple[Array, ...]]
"""From two grey planes, on which white is 1: the second's weight, and the focus score of each."""


def fold(frames: Iterator[Frame], request: Request, rule: PairRule) -> Fused:
    """Fuse the first two frames by `rule`, then the result with the third, and so on."""
    reference = next(frames)
    image, dtype = reference.pixels, reference.pixels.dtype
    level = white_level(reference, request)
    ranking = index = None
    for frame, last in until_last(frames):
        level = max(level, white_level(frame, request))
        weight, *scores = rule(grey(image, request, level), grey(frame.pixels, request, level))
        where_covered(frame, weight)
        # Integers are rounded once, at the end.
        out = np.empty(image.shape, dtype if last else np.result_type(dtype, np.float32))
        image = blend(image, frame.pixels, weight, out)
        if request.maps:
            old, new = (score * np.float32(level) for score in scores)
            ranking = ranking or Ranking(reference, old)
            index = np.where(weight > 0.5, frame.number, ranking.index() if index is None else index)
            ranking.add(frame, new)
    return Fused(image, index, ranking.confidence()) if ranking else Fused(image)
