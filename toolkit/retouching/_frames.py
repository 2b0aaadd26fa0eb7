"""Each frame of a fused stack, as the fusion saw it, in memory that does not grow with their number."""

import threading
from collections.abc import Iterable

import numpy as np

from mfif.alignment import corrected_frame
from mfif.core.frames import Frame
from mfif.core.source import Source, as_source
from mfif.pipeline import Fusion

KEPT = 2
"""The frames that stay in memory: enough to flip between two, which is how one finds the sharper."""


class CorrectedFrames:
    """The frames of a stack, aligned and matched in tone as they were fused. Threads may share it.

    Parameters
    ----------
    frames : sequence or array of (H, W) or (H, W, C) images
        The stack that was fused.
    fusion : Fusion
        What ``mfif.fuse(frames, full_output=True)`` returned.

    Examples
    --------
    >>> import mfif, skimage.data
    >>> scene = skimage.data.camera()
    >>> frames = [scene[:400, :400], scene[5:405, 3:403]]
    >>> fusion = mfif.fuse(frames, crop=True, full_output=True)
    >>> mfif.retouching.CorrectedFrames(frames, fusion).frame(0).pixels.shape == (*fusion.image.shape, 1)
    True
    """

    def __init__(self, frames: Iterable[object] | Source, fusion: Fusion) -> None:
        self._source = source = as_source(frames)
        if source.count is None:
            raise ValueError("frames is an iterator, which cannot be read again; pass a sequence or an array")
        if source.count != len(fusion.report):
            raise ValueError(f"there are {source.count} frames, but {len(fusion.report)} were fused")
        sides = list(fusion.image.shape)
        channels = sides.pop(source.channel_axis or 0) if len(sides) == 3 else 1
        self.shape = (source.count, *sides, channels)
        """(N, H, W, C), with the result's size."""
        self.dtype = np.dtype(fusion.image.dtype)
        """The type of the pixels."""
        self._report, self._transforms = fusion.report, np.asarray(fusion.transforms)
        self._kept: dict[int, Frame] = {}
        self._reading = threading.Lock()

    def __len__(self) -> int:
        return self.shape[0]

    def loaded(self, number: int) -> Frame | None:
        """Return a frame if it is in memory, without waiting."""
        return self._kept.get(number)

    def frame(self, number: int) -> Frame:
        """Return a frame with its (H, W, C) `pixels`, and a mask `valid` if it does not cover them all."""
        if number not in range(len(self)):
            raise IndexError(f"there is no frame {number!r}; they are numbered 0 to {len(self) - 1}")
        if frame := self.loaded(number):
            return frame
        with self._reading:
            if frame := self.loaded(number):  # Another thread has just read it.
                return frame
            if len(self._kept) == KEPT:
                del self._kept[next(iter(self._kept))]
            frame = corrected_frame(
                self._source, self._report[number], self._transforms[number], self.shape[1:3]
            )
            if (frame.pixels.shape, frame.pixels.dtype) != (self.shape[1:], self.dtype):
                raise ValueError(
                    f"{frame.name} has shape {frame.pixels.shape} in {frame.pixels.dtype}, but the result "
                    f"has {self.shape[1:]} in {self.dtype}; pass the same frames and axes as to fuse"
                )
            self._kept[number] = frame
            return frame
