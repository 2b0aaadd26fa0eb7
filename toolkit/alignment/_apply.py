"""Applying a `Correction`: each frame is resampled once, however much was wrong with it."""

import dataclasses
import functools

import numpy as np

from mfif.alignment._defects import hidden_pixels, repaired
from mfif.alignment._geometry import Motion, Size, bilinear, grid
from mfif.core.arrays import as_image
from mfif.core.frames import Frame, fitted
from mfif.core.report import Correction, FrameRecord
from mfif.core.source import Source
from mfif.kernels.alignment.resample import Mesh, fade, neutral_tone, warp
from mfif.kernels.devices import choose_backend
from mfif.kernels.runtime.arrays import Array

FEATHER, LEAST_FEATHER, MOST_FEATHER = 0.025, 4, 32
"""How far from a missed border a frame fades into the reference: a share of its shorter side, in pixels
within these limits. A narrow strip gets a narrower fade."""
CELL = 16
"""The pixels between the nodes on which the fade is worked out."""


def corrected_frame(
    source: Source, record: FrameRecord, transform: Array, size: tuple[int, ...], device: str | None = None
) -> Frame:
    """Return one frame as `mfif.fuse` corrected it, without measuring anything again.

    Where it has no data it shows the reference, where `fuse` had the frame before it at hand.

    Parameters
    ----------
    source : Source
        The stack, which must be indexable. The frame is read, and the reference if it is needed.
    record, transform : FrameRecord, (3, 3) array
        The frame's entries in `Fusion.report` and `Fusion.transforms`.
    size : tuple of int
        The rows and columns of the result, which may have been cropped.
    device : {None, "cpu", "cuda"}
        Where to resample; by default where the frames live.

    Examples
    --------
    >>> import mfif, skimage.data
    >>> from mfif.core.source import as_source
    >>> frames = [skimage.data.camera()[:200, k : 200 + k] for k in (0, 5)]
    >>> fusion = mfif.fuse(frames, method="average", crop=True, full_output=True)
    >>> corrected_frame(as_source(frames), fusion.report[0], fusion.transforms[0], (200, 195)).pixels.shape
    (200, 195, 1)
    """

    @functools.cache
    def read(number: int) -> Frame:
        given = source.frames[number]  # type: ignore[index]
        backend = choose_backend(device, given)
        pixels = as_image(given, source.name(number), source.channel_axis, backend, any_scale=True)
        frame = Frame(pixels, record, np.ndim(given), backend=backend)
        return frame if record.correction is None else fitted(frame, record.correction.size)

    frame, correction = read(record.number), record.correction
    if correction is not None:
        frame = corrected(
            mended(frame, correction), correction, mended(read(correction.reference), correction)
        )
    # What `transform` has beyond the frame's own motion is the crop's corner.
    corner = np.linalg.solve(frame.transform, transform[:, 2])
    left, top = np.rint(corner[:2] / corner[2]).astype(int).tolist()
    window, backend = (slice(top, top + size[0]), slice(left, left + size[1])), frame.backend
    if frame.pixels.shape[:2] == tuple(size[:2]):
        return frame
    valid = frame.valid if frame.valid is None else backend.put(backend.to_host(frame.valid)[window])
    return dataclasses.replace(
        frame, pixels=backend.copy(frame.pixels, window), valid=valid, transform=transform
    )


def mended(frame: Frame, correction: Correction, corner: Size = (0, 0)) -> Frame:
    """Return a frame, or the part of one that starts at `corner`, without the sensor's defects."""
    if correction.defects is None:
        return frame
    pixels = repaired(frame.backend.to_host(frame.pixels), correction.defects, corner)
    return dataclasses.replace(frame, pixels=frame.backend.put(pixels))


def corrected(
    frame: Frame, correction: Correction, reference: Frame, corner: Size = (0, 0), origin: Size = (0, 0)
) -> Frame:
    """Return a `mended` frame brought into line with the reference.

    Where it has no data it shows `reference`, which may be any corrected frame. For a tile, that starts
    at the row and column `corner` of the whole, and `frame` at `origin`.
    """
    backend, size, channels = frame.backend, reference.pixels.shape[:2], reference.pixels.shape[2]
    motion, opacity = motion_of(correction), _opacity(correction, size, corner)
    in_place = frame.pixels.shape[:2] == size and origin == corner
    if correction.transform is not None or correction.tone is not None or not in_place:
        mesh = motion.mesh(size, 32 if min(correction.size) < 1000 else 64, corner)
        tone = neutral_tone(channels) if correction.tone is None else correction.tone
        pixels = warp(
            backend, frame.pixels, mesh._replace(nodes=mesh.nodes - origin[::-1]), tone, reference.pixels
        )
    elif opacity is not None:
        pixels = backend.copy(frame.pixels)
    else:
        return frame
    labels = np.array([channel in correction.labels for channel in range(channels)])
    valid = None if opacity is None else fade(backend, pixels, opacity, reference.pixels, labels)
    if correction.defects and len((hidden := hidden_pixels(correction.defects, motion, size, corner))[0]):
        pixels, valid = (
            backend.to_host(pixels),
            np.ones(size, bool) if valid is None else backend.to_host(valid),
        )
        pixels[hidden], valid[hidden] = backend.to_host(reference.pixels)[hidden], False
        pixels, valid = backend.put(pixels), backend.put(valid)
    return dataclasses.replace(frame, pixels=pixels, valid=valid, transform=motion.matrix)


def stand_in(number: int, before: Frame, reference: Frame) -> Frame:
    """Return what a frame shows where it has no data: the one before it, if that is its neighbour."""
    return before if abs(before.number - number) == 1 else reference


def motion_of(correction: Correction) -> Motion:
    """Return what takes positions in the uncropped result to the frame."""
    matrix = np.eye(3) if correction.transform is None else correction.transform
    return Motion(correction.size, matrix, correction.flow)


def _opacity(correction: Correction, size: Size, corner: Size) -> Mesh | None:
    """Return a field that is 0 or less where a frame has no data, and 1 or more where it is left alone."""
    x, y = grid(size, CELL, CELL, corner)
    fields = _border_ramps(correction, x, y)
    if correction.spoiled is not None:
        rows, columns = np.divide(correction.spoiled.shape, correction.size)
        clean = ~correction.spoiled[..., None]
        fields.append(2 * bilinear(clean, (x + 0.5) * columns - 0.5, (y + 0.5) * rows - 0.5)[..., 0] - 1)
    if not fields:
        return None
    return Mesh(functools.reduce(np.minimum, fields).astype(np.float32), CELL, CELL)


def _border_ramps(correction: Correction, x: Array, y: Array) -> list[Array]:
    """Return the distance from each of the frame's edges that the result reaches beyond, in fade widths."""
    if correction.extent is None and (correction.transform is None or not correction.borders):
        return []
    motion, (height, width) = motion_of(correction), correction.size
    bottom, right = np.minimum(correction.extent or correction.size, correction.size) - 0.5

    def insides(points: Array) -> list[Array]:
        return [points[..., 0] + 0.5, right - points[..., 0], points[..., 1] + 0.5, bottom - points[..., 1]]

    outline = motion(np.linspace(0, width - 1, 5)[None], np.linspace(0, height - 1, 5)[:, None])
    widest = min(max(FEATHER * min(height, width), LEAST_FEATHER), MOST_FEATHER)
    strips = [-float(inside.min()) for inside in insides(outline)]
    return [
        inside / min(max(2 * strip, widest / 4), widest)
        for inside, strip in zip(insides(motion(x, y)), strips, strict=True)
        if strip > 0
    ]
