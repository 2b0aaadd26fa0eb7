"""The mean of the frames: the floor that every method must beat."""

from collections.abc import Iterator

import numpy as np

from mfif.core.frames import Frame
from mfif.fusion._registry import Fused, Method, Reach, Request


def average(frames: Iterator[Frame], request: Request) -> Fused:
    """Average the frames that cover each pixel. Halves round up.

    No frame is preferred, so the index is the reference's and the confidence is 0.
    """
    reference = next(frames)
    dtype = reference.pixels.dtype
    total = reference.pixels.astype(np.float64)
    count: int | np.ndarray = 1
    for frame in frames:
        covered = True if frame.valid is None else frame.valid[..., None]
        np.add(total, frame.pixels, out=total, where=covered)
        count = count + covered
    total /= count
    if dtype.kind == "u":
        total += 0.5
    image, shape = total.astype(dtype, copy=False), total.shape[:2]
    if not request.maps:
        return Fused(image)
    return Fused(image, np.full(shape, reference.number, np.int32), np.zeros(shape, np.float32))


def reach() -> Reach:
    """Each pixel stands alone."""
    return Reach(0, levels=False)


METHOD = Method(average, reach)
