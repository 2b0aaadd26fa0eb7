"""The public `align`."""

import contextlib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mfif.alignment._area import common_area, covered_columns
from mfif.alignment._stream import Correction, corrected, measured
from mfif.core.arrays import as_image
from mfif.core.frames import Frame, read_frames
from mfif.core.report import FrameRecord
from mfif.core.source import Source, as_source
from mfif.kernels.alignment.resample import fill, neutral_tone
from mfif.kernels.runtime.jit import Array


class Alignment(NamedTuple):
    """A stack brought into line with its reference frame."""

    frames: Sequence[Any]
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


def align(
    frames: Iterable[object] | Source,
    *,
    reference: int | None = None,
    always: bool = False,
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
        Correct whatever is measured, like ``fuse(align=True)``, and not only what is evident.
    device : {None, "cpu", "cuda"}
        Where to resample; by default where the frames live.

    Returns
    -------
    Alignment
        Its `frames` have the input's shape and dtype, and show the reference where they have no data.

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
    source = as_source(frames)
    sources: Any = {} if source.count is None else source.frames
    found = {}
    stream = read_frames(source, reference, device)
    for frame, correction, first in measured(stream, always, chosen=reference is not None):
        found[frame.number] = correction
        if source.count is None:
            sources[frame.number] = frame.pixels
        shape = first.pixels.shape
    corrections = [found[number] for number in range(len(found))]
    transforms = np.array([np.eye(3) if matrix is None else matrix for matrix, _, _ in corrections])
    tones = np.array([neutral_tone(shape[2]) if tone is None else tone for _, tone, _ in corrections], float)
    area = slice(0, 0), slice(0, 0)
    with contextlib.suppress(ValueError):
        area = common_area(transforms, shape)
    result = _Frames(sources, corrections, first)
    return Alignment(result, transforms, area, tones[:, 0], tones[:, 1], first.number)


class _Frames(Sequence[Any]):
    def __init__(self, sources: Any, corrections: list[Correction], reference: Frame) -> None:
        self._sources, self._corrections, self._reference = sources, corrections, reference

    def __len__(self) -> int:
        return len(self._corrections)

    def __getitem__(self, index: Any) -> Any:
        number = range(len(self))[index]
        if isinstance(number, range):
            return [self[each] for each in number]
        reference, backend, name = self._reference, self._reference.backend, f"frame {number}"
        pixels = as_image(self._sources[number], name, -1, backend, any_scale=True)
        source = Frame(pixels, FrameRecord(number, name), backend=backend)
        frame = corrected(source, self._corrections[number], reference)
        pixels = backend.copy(frame.pixels) if frame is source else frame.pixels
        if frame.valid is not None:
            # A plain image has no mask, and streaks from its edge would be fused as detail.
            fill(
                backend,
                pixels,
                covered_columns(frame.transform, pixels.shape) * backend.to_host(frame.valid).any(),
                reference.pixels,
            )
        return backend.get_image(pixels, -1 if reference.ndim == 3 else None)

    def __repr__(self) -> str:
        return f"<{len(self)} aligned frames>"
