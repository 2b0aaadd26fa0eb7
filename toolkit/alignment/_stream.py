"""Alignment of a stream of frames, in memory that does not grow with their number."""

import dataclasses
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from mfif._frames import Frame
from mfif.alignment._area import covered_columns
from mfif.alignment._exposure import Photometer
from mfif.alignment._geometry import rescaled
from mfif.alignment._tracker import Tracker
from mfif.alignment._view import View
from mfif.kernels.jit import Array
from mfif.kernels.resample import neutral_tone

Mode = bool | Literal["auto"]


class Correction(NamedTuple):
    """What brings a frame into line with the reference. None stands for no change."""

    transform: Array | None = None
    tone: Array | None = None


def aligned(frames: Iterator[Frame], mode: Mode = "auto") -> Iterator[Frame]:
    """Return checked frames with their motion and flicker corrected, and `cover` and `transform` filled.

    `mode` True corrects whatever is measured, "auto" only what is evident, and False nothing. A frame that
    needs no correction is passed on as it is.
    """
    if mode not in (True, False, "auto"):
        raise ValueError(f"align is {mode!r}; pass 'auto', True or False")
    return (corrected(*found) for found in measured(frames, always=mode != "auto")) if mode else frames


def measured(frames: Iterator[Frame], always: bool) -> Iterator[tuple[Frame, Correction, Frame]]:
    """Yield each frame with its correction and the reference, which is the first."""
    reference = next(frames)
    first = View(reference)
    tracker, photometer = Tracker(first, always), Photometer(first, always)
    yield reference, Correction(), reference
    for frame in frames:
        if first.tiny:
            yield frame, Correction(), reference
            continue
        if frame.number == reference.number - 1:
            tracker.turn_back()
            photometer.turn_back()
        view = View(frame)
        matrix = tracker.follow(view)
        transform = None if matrix is None else rescaled(matrix, view.factor, (view.factor - 1) / 2)
        yield frame, Correction(transform, photometer.match(view, matrix)), reference


def corrected(frame: Frame, correction: Correction, reference: Frame) -> Frame:
    """Resample a frame, once, if its correction changes anything."""
    transform, tone = correction
    if transform is None and tone is None:
        return frame
    shape, backend = frame.pixels.shape, frame.backend
    cover = None if transform is None else covered_columns(transform, shape)
    transform = np.eye(3) if transform is None else transform
    tone = neutral_tone(shape[2]) if tone is None else tone
    pixels = backend.kernels("resample").warp(backend, frame.pixels, transform, tone, reference.pixels)
    return dataclasses.replace(frame, pixels=pixels, cover=cover, transform=transform)
