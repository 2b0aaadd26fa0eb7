"""Alignment of a stream of frames, in memory that does not grow with their number."""

import dataclasses
import itertools
import logging
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from mfif.alignment._area import covered
from mfif.alignment._exposure import ODD, Photometer, gap, resembles, unlit
from mfif.alignment._geometry import rescaled
from mfif.alignment._tracker import Tracker
from mfif.alignment._view import View
from mfif.core.frames import Frame, drained
from mfif.core.source import Source
from mfif.kernels.alignment.resample import neutral_tone, warp
from mfif.kernels.runtime.jit import Array

Mode = bool | Literal["auto"]

log = logging.getLogger("mfif.alignment")


class Correction(NamedTuple):
    """What brings a frame into line with the reference. None stands for no change."""

    transform: Array | None = None
    tone: Array | None = None
    blank: bool = False
    """Whether the frame is to get no weight."""


def aligned(
    frames: Iterator[Frame], source: Source, mode: Mode = "auto", chosen: bool = False
) -> Iterator[Frame]:
    """Return checked frames with their motion and flicker corrected, and `valid` and `transform` filled.

    `mode` True corrects whatever is measured, "auto" only what is evident, and False nothing. A frame that
    needs no correction is passed on as it is. `chosen` says that the user named the reference.
    """
    if mode not in (True, False, "auto"):
        raise ValueError(f"align is {mode!r}; pass 'auto', True or False")
    return (corrected(*found) for found in measured(frames, mode != "auto", chosen)) if mode else frames


def measured(
    frames: Iterator[Frame], always: bool, chosen: bool
) -> Iterator[tuple[Frame, Correction, Frame]]:
    """Yield each frame with its correction and the reference, which is the first."""
    views = ((frame, View(frame)) for frame in frames)
    opening = [next(views)]
    turn = opening[0][0].number - 1
    if not (chosen or opening[0][1].tiny):
        _avoid_odd_reference(opening, views)
    reference, first = opening.pop(0)
    neighbour = first
    tracker, photometer = Tracker(first, always), Photometer(first, always)
    yield reference, Correction(), reference
    for frame, view in itertools.chain(drained(opening), views):
        if first.tiny:
            yield frame, Correction(), reference
            continue
        if frame.number == turn:
            neighbour = first
            tracker.turn_back()
            photometer.turn_back()
        matrix = tracker.follow(view)
        if unlit(view, neighbour) and not resembles(first, view, np.eye(3) if matrix is None else matrix):
            log.warning("Passing over %s, which is black.", frame.name)
            yield frame, Correction(blank=True), reference
            continue
        neighbour = view
        transform = None if matrix is None else rescaled(matrix, view.factor, (view.factor - 1) / 2)
        yield frame, Correction(transform, photometer.match(view, matrix)), reference


def _avoid_odd_reference(opening: list[tuple[Frame, View]], views: Iterator[tuple[Frame, View]]) -> None:
    """Read into `opening`, and put its second frame first if the first would spoil the result's exposure."""
    opening += itertools.islice(views, 1)
    (_, odd), (frame, view) = opening
    if gap(odd, view) < ODD or not (unlit(odd, view) or resembles(view, odd, np.eye(3))):
        return
    opening += itertools.islice(views, 1)
    if len(opening) > 2 and gap(view, opening[2][1]) < ODD / 3:
        log.warning("%s is exposed unlike its neighbours, so %s is the reference.", odd.name, frame.name)
        opening[:2] = opening[1::-1]


def corrected(frame: Frame, correction: Correction, reference: Frame) -> Frame:
    """Resample a frame, once, if its correction changes anything."""
    transform, tone, blank = correction
    shape, backend = frame.pixels.shape, frame.backend
    if blank:
        valid = backend.put(np.zeros(shape[:2], bool))
        return dataclasses.replace(frame, pixels=backend.copy(reference.pixels), valid=valid)
    if transform is None and tone is None:
        return frame
    valid = None if transform is None else backend.put(covered(transform, shape))
    transform = np.eye(3) if transform is None else transform
    tone = neutral_tone(shape[2]) if tone is None else tone
    pixels = warp(backend, frame.pixels, transform, tone, reference.pixels)
    return dataclasses.replace(frame, pixels=pixels, valid=valid, transform=transform)
