"""Two ways to fuse frames one at a time: keep the best score, or fold a rule for pairs over the stack."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from mfif._frames import Frame
from mfif.fusion._focus import grey, where_covered, white_level
from mfif.fusion._registry import Fused, Request
from mfif.kernels.jit import Array
from mfif.kernels.planes import blend


class Ranking:
    """The highest and the lowest focus score so far at each pixel, and the frame with the highest."""

    def __init__(self, reference: Frame, score: Array) -> None:
        self.best, self.worst = score.copy(), score.copy()
        self.index = np.full(score.shape, reference.number, np.int32)

    def add(self, frame: Frame, score: Array) -> Array:
        """Take in a frame's (H, W) score, and return where it leads. The earlier frame wins a tie."""
        leads = where_covered(frame, score > self.best)
        np.putmask(self.index, leads, frame.number)
        covered = True if frame.cover is None else frame.covered()
        np.maximum(self.best, score, out=self.best, where=covered)
        np.minimum(self.worst, score, out=self.worst, where=covered)
        return leads

    def confidence(self) -> Array:
        """Return 1 − lowest / highest. The runner-up would say little: in a deep stack it is always close."""
        spread = self.best - np.maximum(self.worst, 0)
        return np.divide(spread, self.best, out=np.zeros_like(spread), where=self.best > 0)


def select(frames: Iterator[Frame], request: Request, score: Callable[[Array], Array]) -> Fused:
    """Copy each pixel from the frame with the highest score.

    `score` maps a frame's grey plane, on which white is 1, to a float32 plane that is in proportion to contrast.
    """
    reference = next(frames)

    def scored(frame: Frame) -> Array:
        level = white_level(frame, request)
        return score(grey(frame.pixels, request, level)) * np.float32(level)

    image, ranking = reference.pixels.copy(), Ranking(reference, scored(reference))
    for frame in frames:
        blend(image, frame.pixels, ranking.add(frame, scored(frame)).astype(np.float32), image)
    return Fused(image, ranking.index, ranking.confidence()) if request.maps else Fused(image)


PairRule = Callable[[Array, Array], tuple[Array, ...]]
"""From two grey planes, on which white is 1: the second's weight, and the focus score of each."""


def fold(frames: Iterator[Frame], request: Request, rule: PairRule) -> Fused:
    """Fuse the first two frames by `rule`, then the result with the third, and so on."""
    reference = next(frames)
    image, dtype = reference.pixels, reference.pixels.dtype
    level = white_level(reference, request)
    ranking = index = None
    for frame, following in itertools.pairwise(itertools.chain(frames, [None])):
        assert frame is not None
        level = max(level, white_level(frame, request))
        weight, *scores = rule(grey(image, request, level), grey(frame.pixels, request, level))
        where_covered(frame, weight)
        # Integers are rounded once, at the end.
        out = np.empty(image.shape, dtype if following is None else np.result_type(dtype, np.float32))
        image = blend(image, frame.pixels, weight, out)
        if request.maps:
            old, new = (score * np.float32(level) for score in scores)
            ranking = ranking or Ranking(reference, old)
            index = np.where(weight > 0.5, frame.number, ranking.index if index is None else index)
            ranking.add(frame, new)
    return Fused(image, index, ranking.confidence()) if ranking else Fused(image)
