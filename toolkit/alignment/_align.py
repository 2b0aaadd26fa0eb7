"""The public `align`."""

import contextlib
import dataclasses
from collections.abc import Iterable, Sequence
from typing import NamedTuple, overload

import numpy as np

from mfif.alignment._apply import corrected_frame
from mfif.alignment._area import common_area
from mfif.alignment._stream import measured
from mfif.core.frames import read_frames
from mfif.core.report import FrameRecord, transforms_of
from mfif.core.source import Source, as_source
from mfif.kernels.alignment.resample import neutral_tone
from mfif.kernels.runtime.arrays import Array


class Alignment(NamedTuple):
    """A stack brought into line with its reference frame."""

    frames: "_Frames"
    """The corrected frames, each made from its source when it is indexed."""
    transforms: Array
    """(N, 3, 3): for each frame, the matrix that takes (x, y, 1) in the reference to that frame."""
    area: tuple[slice, slice]
    """The rows and columns of the largest rectangle that every frame covers."""
    gains: Array
    """(N, C): with `offsets`, what gives each channel the reference's exposure."""
    offsets: Array
    """(N, C): added after the gains, in the frames' units."""
    reference: int
    """The number of the frame that the others were aligned to."""

    @property
    def report(self) -> Sequence[FrameRecord]:
        """For each frame: what was measured, and what was done and why."""
        return self.frames.report


def align(
    frames: Iterable[object] | Source,
    *,
    reference: int | None = None,
    always: bool = False,
    crop: bool = False,
    device: str | None = None,
) -> Alignment:
    """Measure the shift, rotation, focus breathing and flicker of a stack, as `fuse` does.

    Parameters
    ----------
    frames : sequence, iterator or array of (H, W) or (H, W, C) images
        As for `fuse`. A sequence is read again when the result's frames are indexed, so a stack from
        `mfif.io.open_stack` never has to fit in memory. An iterator's frames are kept.
    reference : int, optional
        The frame that the others are aligned to: by default the middle one, or an iterator's first.
    always : bool
        Make any correction that helps, like ``fuse(align=True)``, and not only those that clearly do.
    crop : bool
        Cut the frames to `area`. They then need no fade into the reference along their borders.
    device : {None, "cpu", "cuda"}
        Where to resample; by default where the frames live.

    Returns
    -------
    Alignment
        Its `frames` have the input's shape and dtype, and fade into the reference where they have no data.

    Raises
    ------
    ValueError
        If a frame cannot be aligned. The message names it.

    Examples
    --------
    >>> import mfif, skimage.data
    >>> scene = skimage.data.camera()
    >>> result = mfif.align([scene[:400, :400], scene[3:403, 10:410]], reference=0)
    >>> result.transforms[1, :2, 2].round(1).tolist()
    [-10.0, -3.0]
    >>> result.frames[1][result.area].shape
    (397, 390)
    """
    source, kept, records = as_source(frames), {}, []
    stream = read_frames(source, reference, device, fit=True)
    for frame in measured(stream, source, always, reference is not None, crop):
        records.append(frame.record)
        if source.count is None:
            kept[frame.number] = frame.backend.get_image(frame.pixels, -1 if frame.ndim == 3 else None)
        shape = frame.pixels.shape
    reference, report = records[0].number, tuple(sorted(records, key=lambda record: record.number))
    corrections = [record.correction for record in report]
    transforms = transforms_of(report)
    tones = np.array(
        [c.tone if c and c.tone is not None else neutral_tone(shape[2]) for c in corrections], float
    )
    area = slice(0, 0), slice(0, 0)
    with contextlib.suppress(*() if crop else (ValueError,)):
        area = common_area(transforms, shape)
    window = area if crop else (slice(0, shape[0]), slice(0, shape[1]))
    source = dataclasses.replace(source, frames=kept) if kept else source
    result = _Frames(source, report, transforms, window, device)
    return Alignment(result, transforms, area, tones[:, 0], tones[:, 1], reference)


@dataclasses.dataclass(frozen=True, eq=False)
class _Frames(Sequence[Array]):
    source: Source
    report: Sequence[FrameRecord]
    transforms: Array
    window: tuple[slice, slice]
    device: str | None

    def __len__(self) -> int:
        return len(self.report)

    @overload
    def __getitem__(self, index: int) -> Array: ...
    @overload
    def __getitem__(self, index: slice) -> list[Array]: ...
    def __getitem__(self, index: int | slice) -> Array | list[Array]:
        number = range(len(self))[index]
        if isinstance(number, range):
            return [self[each] for each in number]
        (rows, columns), record = self.window, self.report[number]
        transform = self.transforms[number] @ [[1, 0, columns.start], [0, 1, rows.start], [0, 0, 1]]
        size = rows.stop - rows.start, columns.stop - columns.start
        frame = corrected_frame(self.source, record, transform, size, self.device)
        # The caller's own array must not come back as a result.
        pixels = frame.pixels if record.correction else frame.backend.copy(frame.pixels)
        return frame.backend.get_image(pixels, -1 if frame.ndim == 3 else None)

    def __repr__(self) -> str:
        return f"<{len(self)} aligned frames>"
