"""Frames too large for memory are measured from reduced ones, and corrected a window at a time."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from mfif.alignment._apply import corrected, mended, motion_of, stand_in
from mfif.alignment._defects import LEAST_SHIFT, find_defects
from mfif.alignment._geometry import Motion, Size
from mfif.alignment._records import described, with_defects
from mfif.alignment._stream import OPENING_SHIFT, travel
from mfif.alignment._survey import Policy, surveyed
from mfif.alignment._view import View
from mfif.core.frames import Frame
from mfif.core.report import Defects, FrameRecord, Shadow
from mfif.core.source import Source
from mfif.kernels.runtime.arrays import Array

Window = tuple[slice, slice]
ReadWindow = Callable[[int, Window], Frame]
"""Returns some rows and columns of the frame with a number."""

TAPS = 8
"""The pixels around a window that resampling and repairs reach into."""
SEARCH_SIDE, SEARCH_OVERLAP = 2048, 128
"""Defects are looked for in squares of this side, which overlap by more than a speck of dust."""


def reduced_block(frame: Frame, factor: int) -> Array:
    """Return the (2, C, h, w) means and mean squares of a frame's part, in float64."""
    view = View.of(frame, factor)
    return view.planes / np.reshape([view.scale, view.scale**2], (2, 1, 1, 1))


def records_from_reduced(
    reduced: Iterator[tuple[int, Array]],
    factor: int,
    read: ReadWindow,
    source: Source,
    size: Size,
    policy: Policy,
    crop: bool,
) -> list[FrameRecord]:
    """Return each frame's record, given its number and all its `reduced_block`s joined, in visiting order."""

    order: list[int] = []

    def views() -> Iterator[tuple[None, FrameRecord, View]]:
        for number, planes in reduced:
            order.append(number)
            scale = math.ldexp(1, -math.frexp(abs(planes[0]).max())[1])
            scaled = planes * np.reshape([scale, scale**2], (2, 1, 1, 1))
            yield (
                None,
                FrameRecord(number, source.name(number)),
                View(scaled.astype(np.float32), factor, scale),
            )

    records: list[FrameRecord] = []
    matched, refusal = False, None
    for finding in surveyed(views(), policy):
        matched |= bool(records) and finding.matched
        refusal = refusal or finding.refusal()
        records.append(described(finding, (records or [finding.record])[0].number, size, None, not crop))
    if refusal and matched:
        raise refusal
    if refusal:
        notes = {"unmatched": "no two frames of the stack match, so they are fused as they are"}
        return [FrameRecord(number, source.name(number), notes=notes) for number in order]
    defects = None if policy.from_stage and not policy.always else _defects(records, read, factor, size)
    return [with_defects(record, defects, records[0].number, size) for record in records]


def corrected_window(records: Sequence[FrameRecord], read: ReadWindow, window: Window) -> Iterator[Frame]:
    """Yield a window of the result as each frame shows it. The reference's record comes first."""
    corner = window[0].start, window[1].start
    reference = before = None
    for record in records:
        correction = record.correction
        seen = (
            window
            if correction is None or correction.transform is None
            else _seen(motion_of(correction), window)
        )
        frame, origin = (
            dataclasses.replace(read(record.number, seen), record=record),
            (seen[0].start, seen[1].start),
        )
        if correction is not None:
            frame = mended(frame, correction, origin)
            if reference and before:
                frame = corrected(
                    frame, correction, stand_in(record.number, before, reference), corner, origin
                )
        reference, before = reference or frame, frame
        yield frame


def _seen(motion: Motion, window: Window) -> Window:
    """Return the rows and columns of a frame that show a window of the result."""
    y, x = (np.linspace(span.start, span.stop, 17) for span in window)
    points, last = motion(x[None], y[:, None]).reshape(-1, 2)[:, ::-1], np.subtract(motion.size, 1)
    first, final = (points.min(axis=0) - TAPS).clip(0, last), (points.max(axis=0) + TAPS).clip(0, last)
    return slice(int(first[0]), int(final[0]) + 1), slice(int(first[1]), int(final[1]) + 1)


def _defects(records: Sequence[FrameRecord], read: ReadWindow, factor: int, size: Size) -> Defects | None:
    """Compare the reference with the nearest frame that has moved enough, a square at a time."""
    sound = [record for record in records if "spoiled" not in record.done]
    witness = max(sound, key=lambda record: min(travel(record), OPENING_SHIFT))
    if witness.correction is None or travel(witness) < LEAST_SHIFT:
        return None
    hot, dust = [], []
    for top, left in itertools.product(
        *(range(0, max(side - SEARCH_OVERLAP, 1), SEARCH_SIDE) for side in size)
    ):
        corner = np.maximum([top - SEARCH_OVERLAP, left - SEARCH_OVERLAP], 0)
        end = np.minimum(np.add([top, left], SEARCH_SIDE + SEARCH_OVERLAP), size)
        window = slice(int(corner[0]), int(end[0])), slice(int(corner[1]), int(end[1]))
        frames = [read(record.number, window) for record in (records[0], witness)]
        there = Motion(size, np.array([[1, 0, corner[1]], [0, 1, corner[0]], [0, 0, 1]], float))
        motion = there.then(motion_of(witness.correction)._replace(flow=None)).then(there.inverse())
        pixels = [frame.backend.to_host(frame.pixels) for frame in frames]
        if found := find_defects(pixels, [View.of(frame, factor) for frame in frames], motion, None):
            hot.append(found.hot + corner)
            dust += [
                Shadow(row, column, shadow.transmission)
                for shadow in found.dust
                for row, column in [(corner + shadow[:2]).tolist()]
                if top <= row < top + SEARCH_SIDE and left <= column < left + SEARCH_SIDE
            ]
    return Defects(np.unique(np.concatenate(hot), axis=0), tuple(dust)) if hot else None
