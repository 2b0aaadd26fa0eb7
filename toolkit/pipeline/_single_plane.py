"""Keeping whole a channel that was taken in one plane only, such as a bright-field view beside Z stacks.

Files and arrays hold such a channel with its plane repeated at each Z, or with zeros at all the others.
"""

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np

from mfif.core.frames import Frame
from mfif.fusion import Fused


def fuse_unless_single(fuse: Callable[[Iterator[Frame]], Fused], frames: Iterator[Frame]) -> Fused:
    """Return the result of `fuse`, or the one plane among the frames that are not all zero."""
    planes: list[Frame] = []  # Once there are two, no more frames need looking at.
    several = False

    def watched() -> Iterator[Frame]:
        nonlocal several
        for frame in frames:
            if not several and (pixels := frame.backend.to_host(frame.pixels)).any():
                several = bool(planes) and not np.array_equal(pixels, frame.backend.to_host(planes[0].pixels))
                planes[:] = [] if several else planes or [frame]
            yield frame

    fused = fuse(watched())
    if not planes or planes[0].valid is not None:
        return fused
    plane = planes[0]
    fused = dataclasses.replace(fused, image=plane.backend.copy(plane.pixels), restorable=None)
    if fused.index is None:
        return fused
    return dataclasses.replace(
        fused, index=plane.backend.put(np.full(fused.index.shape, plane.number, np.int32))
    )
