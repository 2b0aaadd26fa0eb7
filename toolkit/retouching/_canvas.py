"""Retouching with a brush: strokes that show as they are drawn, and can be undone."""

import collections
import math
from collections.abc import Sequence

import numpy as np

from mfif.core.arrays import positive
from mfif.core.frames import Frame
from mfif.kernels.runtime.arrays import Array
from mfif.pipeline import Fusion, with_shares
from mfif.retouching._edges import Window, check_feather, grown, mix_into, opacity, tiles

Point = tuple[float, float]
Saved = dict[tuple[int, int], tuple[Window, list[Array]]]
"""By its corner, each tile that a stroke touched, and what the canvas's arrays held there."""

HISTORY_BYTES = 2**29
"""Beyond this the oldest strokes can no longer be undone. It holds a whole 20 MP image with its maps."""


class Canvas:
    """A fused image that is being retouched. Its arrays change in place, so a viewer can show them.

    A stroke gives what `mfif.retouch` gives for the region that it covers.

    Parameters
    ----------
    fusion : Fusion
        The result for one stack, in NumPy arrays with any channels last. It is not changed.

    Examples
    --------
    >>> import mfif, numpy as np
    >>> frames = np.random.default_rng(0).random((3, 64, 64))
    >>> fusion = mfif.fuse(frames, align=False, full_output=True)
    >>> canvas = mfif.retouching.Canvas(fusion)
    >>> stroke = canvas.stroke(mfif.retouching.CorrectedFrames(frames, fusion).frame(2), radius=6)
    >>> stroke.extend((10, 10))
    >>> stroke.extend((40, 30))
    >>> bool(canvas.image[25, 20] == frames[2, 25, 20]), canvas.origin((25, 20))
    (True, 2)
    >>> canvas.undo()
    >>> np.array_equal(canvas.result().image, fusion.image)
    True
    """

    def __init__(self, fusion: Fusion) -> None:
        self.image: Array = np.array(fusion.image, order="C")
        """The image with every stroke so far."""
        self.index: Array = np.array(fusion.index)
        """The frame that each pixel came from."""
        self.depth: Array = np.array(fusion.depth())
        """The depth in frame units."""
        self._confidence = np.array(fusion.confidence)
        self._transforms, self._report = fusion.transforms, fusion.report
        self._done: collections.deque[Saved] = collections.deque()
        self._undone: collections.deque[Saved] = collections.deque()

    @property
    def can_undo(self) -> bool:
        """Whether there is a stroke to take back."""
        return bool(self._done)

    @property
    def can_redo(self) -> bool:
        """Whether there is an undone stroke to put back."""
        return bool(self._undone)

    def origin(self, point: Point, channel: int = 0) -> int | None:
        """Return the frame that gave the pixel at (row, column), or None outside the image.

        `channel` counts only where the channels were fused one by one.
        """
        row, column = (round(float(at)) for at in point)
        if row not in range(self.index.shape[0]) or column not in range(self.index.shape[1]):
            return None
        return int(self.index[row, column, channel] if self.index.ndim == 3 else self.index[row, column])

    def stroke(
        self, frame: Frame, radius: float, *, feather: float = 2, channels: Sequence[int] | None = None
    ) -> "Stroke":
        """Begin a stroke, which `Stroke.extend` then draws.

        Parameters
        ----------
        frame : Frame
            What to paint from, as `CorrectedFrames.frame` gives it.
        radius : float
            Of the round brush, in pixels.
        feather : float
            The width of its soft edge, which lies inside that radius.
        channels : sequence of int, optional
            Of channels that were fused one by one, those to paint; by default all.
        """
        if channels is not None and self.index.ndim == 2:
            raise ValueError(
                "the channels were fused together, so they are painted together; leave channels out"
            )
        parts = [slice(None)] if channels is None else [slice(at, at + 1) for at in channels]
        return Stroke(self, frame, positive(radius, "radius"), check_feather(feather), parts)

    def undo(self) -> None:
        """Take back the last stroke, if there is one."""
        self._swap(self._done, self._undone)

    def redo(self) -> None:
        """Put back the stroke that was last undone, if there is one."""
        self._swap(self._undone, self._done)

    def result(self) -> Fusion:
        """Return the image and its maps as they are now. Later strokes do not change them."""
        image, index, confidence = self.image.copy(), self.index.copy(), self._confidence.copy()
        report = with_shares(self._report, index)
        return Fusion(image, index, confidence, self._transforms, report, self.depth.copy().copy)

    def _views(self, tile: Window) -> list[Array]:
        """Return the image, the index, the depth and the confidence on a tile, each with three axes."""
        return [
            np.atleast_3d(array[tile]) for array in (self.image, self.index, self.depth, self._confidence)
        ]

    def _swap(self, source: collections.deque[Saved], target: collections.deque[Saved]) -> None:
        if not source:
            return
        target.append(source.pop())
        for tile, copies in target[-1].values():
            for view, copy in zip(self._views(tile), copies, strict=True):
                view[...], copy[...] = copy, view.copy()

    def _record(self, saved: Saved) -> None:
        """Make `saved` the newest entry of the history."""
        self._undone.clear()
        sizes = [sum(x.nbytes for _, copies in entry.values() for x in copies) for entry in self._done]
        while sum(sizes) > HISTORY_BYTES:
            self._done.popleft()
            del sizes[0]
        self._done.append(saved)


class Stroke:
    """One movement of the brush, which is undone as a whole. `Canvas.stroke` begins it."""

    def __init__(
        self, canvas: Canvas, frame: Frame, radius: float, feather: float, parts: list[slice]
    ) -> None:
        self._canvas, self._frame, self._radius, self._feather, self._parts = (
            canvas,
            frame,
            radius,
            feather,
            parts,
        )
        self._covered = np.zeros(canvas.image.shape[:2], bool)
        self._saved: Saved = {}
        self._last: Point | None = None

    @property
    def painted(self) -> bool:
        """Whether it has reached any pixel that its frame covers."""
        return bool(self._saved)

    def extend(self, point: Point) -> None:
        """Move the brush in a straight line to (row, column), which may lie outside the image."""
        history = self._canvas._done
        if self._saved and not (history and history[-1] is self._saved):
            return  # It was undone in mid-air, or another has begun.
        start, self._last = self._last or point, point
        rows, columns = (
            slice(
                max(math.floor(min(ends) - self._radius), 0), max(math.ceil(max(ends) + self._radius) + 1, 0)
            )
            for ends in zip(start, point, strict=True)
        )
        changed = {}
        for tile in tiles(self._covered.shape, self._feather, (rows, columns)):
            if area := self._cover(tile, start, point):
                for near in tiles(self._covered.shape, self._feather, grown(area, self._feather)):
                    changed[near[0].start, near[1].start] = near
        for corner, tile in changed.items():
            if self._covered[tile].any():
                self._paint(corner, tile)

    def _cover(self, tile: Window, start: Point, end: Point) -> Window | None:
        """Add the brush's path within a tile to the region, and return the box around what is new."""
        y, x = (np.arange(span.start, span.stop) - at for span, at in zip(tile, start, strict=True))
        y, down, right = y[:, None], end[0] - start[0], end[1] - start[1]
        along = ((y * down + x * right) / (down**2 + right**2 or 1)).clip(0, 1)
        new = ((y - along * down) ** 2 + (x - along * right) ** 2 <= self._radius**2) & ~self._covered[tile]
        if self._frame.valid is not None:
            new &= self._frame.valid[tile]
        if not new.any():
            return None
        self._covered[tile] |= new
        rows, columns = (np.flatnonzero(new.any(axis=1 - axis)) + tile[axis].start for axis in (0, 1))
        return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)

    def _paint(self, corner: tuple[int, int], tile: Window) -> None:
        """Paint a tile anew from what it held before the stroke, so that soft edges do not build up."""
        views = self._canvas._views(tile)
        image, index, depth, confidence = views
        if not self._saved:
            self._canvas._record(self._saved)
        if corner not in self._saved:
            self._saved[corner] = tile, [view.copy() for view in views]
        image[...] = self._saved[corner][1][0]
        weight = opacity(self._covered, tile, self._feather)
        covered, number = self._covered[tile][..., None], self._frame.number
        for part in self._parts:
            mix_into(image[..., part], self._frame.pixels[tile][..., part], weight)
            for values, value in ((index, number), (depth, number), (confidence, 1)):
                np.copyto(values[..., part], value, where=covered)
