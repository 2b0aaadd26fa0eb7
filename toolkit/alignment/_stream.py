"""Alignment of a stream of frames, in memory that does not grow with their number."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Literal

from mfif.alignment._apply import corrected, mended, motion_of, stand_in
from mfif.alignment._defects import LEAST_SHIFT, find_defects
from mfif.alignment._records import described, with_defects
from mfif.alignment._survey import Policy, surveyed
from mfif.alignment._view import View
from mfif.core.frames import Frame, drained
from mfif.core.report import Defects, FrameRecord
from mfif.core.source import Source

Mode = bool | Literal["auto"]

OPENING, OPENING_BYTES, OPENING_SHIFT = 6, 2**26, 4.0
"""So that defects are found before they are fused, the first frames are held back: up to this many, in this
much memory, until the scene has moved by this many pixels."""
SEARCH_AGAIN = 3
"""Defects are looked for again whenever the scene has moved this many times as far."""


def aligned(
    frames: Iterator[Frame], source: Source, mode: Mode = "auto", chosen: bool = False, crop: bool = False
) -> Iterator[Frame]:
    """Return checked frames corrected, with `valid`, `transform` and `record` filled.

    `mode` True makes any correction that helps, "auto" only those that clearly do, and False none. A frame
    that needs none keeps its pixels. `chosen` says that the user named the reference, and `crop` that the
    result will be cut to the area that all frames cover.
    """
    if mode not in (True, False, "auto"):
        raise ValueError(f"align is {mode!r}; pass 'auto', True or False")
    return _corrected(measured(frames, source, mode != "auto", chosen, crop)) if mode else frames


def measured(
    frames: Iterator[Frame], source: Source, always: bool, chosen: bool, crop: bool
) -> Iterator[Frame]:
    """Yield the frames as they came, the reference first, each with its `Correction` in its record."""
    first = [next(frames)]
    policy = Policy(always, source.from_stage, source.holds_colours(first[0].pixels.shape[2]), chosen)
    views = ((frame, frame.record, View.of(frame)) for frame in itertools.chain(drained(first), frames))

    def recorded() -> Iterator[tuple[Frame, View]]:
        reference = None
        for finding in surveyed(views, policy):
            if refusal := finding.refusal():
                raise refusal
            frame = finding.payload
            reference = frame.number if reference is None else reference
            record = described(finding, reference, frame.pixels.shape[:2], frame.extent, not crop)
            yield dataclasses.replace(frame, record=record), finding.placed.view

    return (
        (frame for frame, _ in recorded()) if source.from_stage and not always else _with_defects(recorded())
    )


def _with_defects(entries: Iterator[tuple[Frame, View]]) -> Iterator[Frame]:
    held = [next(entries)]
    reference, searched = held[0], LEAST_SHIFT / SEARCH_AGAIN
    number, size = reference[0].number, reference[0].pixels.shape[:2]
    defects: Defects | None = None

    def search(witnesses: list[tuple[Frame, View]]) -> None:
        nonlocal defects, searched
        witnesses = sorted(
            (entry for entry in witnesses if "spoiled" not in entry[0].record.done), key=_travel
        )
        correction = witnesses[-1][0].record.correction
        if correction and _travel(witnesses[-1]) > SEARCH_AGAIN * searched:
            pixels = [frame.backend.to_host(frame.pixels) for frame, _ in witnesses]
            defects = find_defects(pixels, [view for _, view in witnesses], motion_of(correction), defects)
            searched = _travel(witnesses[-1])

    room = min(OPENING, max(2, OPENING_BYTES // reference[0].pixels.nbytes))
    while len(held) < room and _travel(held[-1]) < OPENING_SHIFT and (entry := next(entries, None)):
        held.append(entry)
        del entry
    search(held)
    opening = len(held)
    for count, (frame, view) in enumerate(itertools.chain(drained(held), entries)):
        if count >= opening:
            search([reference, (frame, view)])
        yield dataclasses.replace(frame, record=with_defects(frame.record, defects, number, size))


def _travel(entry: tuple[Frame, View]) -> float:
    return travel(entry[0].record)


def travel(record: FrameRecord) -> float:
    """Return by how many pixels a frame's corners are moved at most."""
    return record.measured["motion"] if "motion" in record.done else 0


def _corrected(frames: Iterator[Frame]) -> Iterator[Frame]:
    reference = before = None
    for frame in frames:
        if (correction := frame.record.correction) is not None:
            frame = mended(frame, correction)
            if reference and before:
                frame = corrected(frame, correction, stand_in(frame.number, before, reference))
        reference, before = reference or frame, frame
        yield frame
