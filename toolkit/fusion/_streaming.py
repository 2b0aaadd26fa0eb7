"""Two ways to fuse frames one at a time: keep the best score, or fold a rule for pairs over the stack."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mfif.core.arrays import to_dtype
from mfif.core.frames import Frame
from mfif.fusion._focus import grey, value_span, where_covered
from mfif.fusion._registry import Fused, Request
from mfif.kernels.fusion.blending import blend, mark_equal, rank
from mfif.kernels.runtime.arrays import Array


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

    def leads(self, frame: Frame, mark: np.generic) -> Array:
        """Return `mark` where `frame` has the highest score, and zeros of its type elsewhere."""
        return mark_equal(self._numbers, frame.number, mark)

    def index(self) -> Array:
        """Return the number of the frame with the highest score."""
        return self._numbers.astype(np.int32)

    def confidence(self) -> Array:
        """Return 1 − lowest / highest. The runner-up would say little: in a deep stack it is always close."""
        spread = self.best - np.maximum(self.worst, 0)
        return np.divide(spread, self.best, out=np.zeros_like(spread), where=self.best > 0)


def select(frames: Iterator[Frame], request: Request, score: Callable[[Array], Array]) -> Fused:
    """Copy each pixel from the frame with the highest score.

    `score` maps a frame's grey plane, whose values span 1, to float32 values in proportion to contrast.
    """
    reference = next(frames)

    def scored(frame: Frame) -> Array:
        span = value_span(frame, request)
        return score(grey(frame.pixels, request, span)) * np.float32(span)

    image, ranking = reference.pixels.copy(), Ranking(reference, scored(reference))
    for frame in frames:
        ranking.add(frame, scored(frame))
        blend(image, frame.pixels, ranking.leads(frame, np.uint8(1)), image)
    return Fused(image, ranking.index(), ranking.confidence()) if request.maps else Fused(image)


def until_last(frames: Iterator[Frame]) -> Iterator[tuple[Frame, bool]]:
    """Yield each frame, and whether it is the last."""
    frame = next(frames, None)
    while frame is not None:
        following = next(frames, None)
        yield frame, following is None
        frame = following


class Focus(NamedTuple):
    """What a rule for pairs reads of a frame. All of it is in proportion to the frame's values."""

    scores: Sequence[Array]
    """(H, W) float32 measures of focus. The first gives the confidence."""
    features: Array
    """(..., H, W) float32: whatever else the rule needs, such as the grey plane."""


def fold(
    frames: Iterator[Frame],
    request: Request,
    measure: Callable[[Array], Focus],
    weigh: Callable[[Focus, Focus], Array],
    correct: Callable[[Array, Array, Array], Array] | None = None,
) -> Fused:
    """Fuse the first two frames, then the result with the third, and so on.

    `measure` takes a grey plane whose values span 1. `weigh` returns the second frame's (H, W) weight. If
    given, `correct` takes the two images and that weight, and returns what to add to their weighted mean.

    Two rules keep a long stack from wearing the result down. The result is never measured again, but keeps
    the highest scores of the frames that it took: blending averages noise away, so each noisy frame would
    look sharper than it. And all the frames that lose a pixel get no more of it together than the best of
    them would alone, since a soft boundary lets in a little of each.
    """
    reference = next(frames)
    image, dtype = reference.pixels, reference.pixels.dtype
    held = ranking = index = conceded = None
    span = value_span(reference, request)
    for frame, last in until_last(frames):
        before, span = span, max(span, value_span(frame, request))
        if held is None:
            held = measure(grey(image, request, span))
        elif span > before:
            held = Focus([score * (before / span) for score in held.scores], held.features * (before / span))
        new = measure(grey(frame.pixels, request, span))
        weight = where_covered(frame, weigh(held, new))
        if conceded is not None or not last:
            weight, conceded = _within_budget(weight, conceded)
        # Integers are rounded once, at the end.
        out = np.empty(image.shape, dtype if last and not correct else np.result_type(dtype, np.float32))
        blend(image, frame.pixels, weight, out)
        if correct:
            out += correct(image, frame.pixels, weight)
        image = out
        if request.maps:
            ranking = ranking or Ranking(reference, held.scores[0] * np.float32(span))
            index = np.where(weight > 0.5, frame.number, ranking.index() if index is None else index)
            ranking.add(frame, new.scores[0] * np.float32(span))
        if not last:
            taken = weight > 0.5
            np.copyto(held.features, new.features, where=taken)
            for kept, score in zip(held.scores, new.scores, strict=True):
                np.maximum(kept, score, out=kept, where=taken)
    image = to_dtype(image, dtype)
    return Fused(image, index, ranking.confidence()) if ranking else Fused(image)


def _within_budget(weight: Array, conceded: Array | None) -> tuple[Array, Array]:
    """Return a frame's weight and the losing frames' new share, given the share that they hold already."""
    weight = weight.clip(0, 1)
    if conceded is None:
        return weight, np.minimum(weight, 1 - weight)
    taken, rest = weight > 0.5, np.maximum(weight - conceded, 0) / (1 - conceded)
    return np.where(taken, weight, rest), np.where(taken, 1 - weight, np.maximum(weight, conceded))
