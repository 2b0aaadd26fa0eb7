"""The maximum intensity projection: the microscopist's way to keep every spot at its peak."""

from collections.abc import Iterator

import numpy as np

from mfif.core.frames import Frame
from mfif.fusion._focus import grey
from mfif.fusion._registry import Fused, Method, Reach, Request
from mfif.fusion._streaming import Ranking


def maximum(frames: Iterator[Frame], request: Request) -> Fused:
    """Keep each channel's largest value. With a focus channel, take all from the frame where it is largest.

    The index is the brightest frame's.
    """
    reference = next(frames)
    image, channel = reference.pixels.copy(), request.focus_channel
    ranking = Ranking(reference, grey(reference.pixels, request, 1)) if request.maps else None
    for frame in frames:
        valid = True if frame.valid is None else frame.valid[..., None]
        if channel is None:
            np.maximum(image, frame.pixels, out=image, where=valid)
        else:
            brighter = frame.pixels[..., channel, None] > image[..., channel, None]
            np.copyto(image, frame.pixels, where=brighter & valid)
        if ranking:
            ranking.add(frame, grey(frame.pixels, request, 1))
    return Fused(image, ranking.index(), ranking.confidence()) if ranking else Fused(image)


METHOD = Method(maximum, lambda: Reach(0, levels=False))
