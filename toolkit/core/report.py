"""What was measured on each frame, and what was done to it."""

import collections
import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

import mfif
from mfif.kernels.runtime.arrays import Array

FORMAT_VERSION = 1
"""Of the text that `report_json` returns."""


class Shadow(NamedTuple):
    """What a speck of dust casts on the sensor."""

    top: int
    left: int
    transmission: Array
    """(h, w): the share of each pixel's value that gets through."""


class Defects(NamedTuple):
    """Marks that stay put on the sensor while the scene moves."""

    hot: Array
    """(K, 2): the rows and columns of hot and dead pixels."""
    dust: tuple[Shadow, ...]


@dataclasses.dataclass(frozen=True, eq=False)
class Correction:
    """All that is needed to bring a frame into line with the reference again. None stands for no change."""

    reference: int
    """The number of the frame that stands in where this one has no data."""
    size: tuple[int, int]
    """The rows and columns of the uncropped result."""
    transform: Array | None = None
    """3×3: takes (x, y, 1) in the uncropped result to the frame."""
    flow: Array | None = None
    """(h, w, 2): the local warp, as the x and y that are added after `transform`. Its nodes are spread
    evenly from the result's first pixel to its last."""
    tone: Array | None = None
    """(3, C): each channel's gain, its offset, and the level above which the result counts as clipped."""
    spoiled: Array | None = None
    """A coarse boolean mask over the result, of the parts that get no weight."""
    defects: Defects | None = None
    extent: tuple[int, int] | None = None
    """The frame's own rows and columns, if they are not `size`."""
    borders: bool = True
    """Whether the frame fades into another towards the borders that it missed. A crop needs none."""
    labels: tuple[int, ...] = ()
    """The channels that hold one value throughout, which that fade leaves alone."""


@dataclasses.dataclass(frozen=True)
class FrameRecord:
    """One frame's entry in `mfif.Fusion.report`."""

    number: int
    """Its position in the stack, from 0."""
    name: str
    """Its file, if it came from one."""
    measured: Mapping[str, float] = dataclasses.field(default_factory=dict)
    """What alignment found, by name, whether or not it was corrected."""
    done: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """Each correction that was made, with its reason. Empty for a frame that was used as it came."""
    share: float | None = None
    """The fraction of the result's pixels to which it gave the most."""
    notes: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """What was noticed and left as it was, with the reason."""
    correction: Correction | None = dataclasses.field(default=None, repr=False, compare=False)
    """What `mfif.alignment.corrected_frame` needs to repeat `done`."""


def was_corrected(report: Sequence[FrameRecord]) -> bool:
    """Tell whether any frame was changed before it was fused."""
    return any(record.done for record in report)


def summary(report: Sequence[FrameRecord]) -> str:
    """Return one line on what was corrected or left out, or "" if there is nothing to say."""
    by_topic = collections.defaultdict(list)
    for record in report:
        for topic in (*record.done, *record.notes):
            by_topic[topic].append(record)

    def which(topic: str) -> str:
        first, *others = by_topic[topic]
        return f"{1 + len(others)} of {len(report)} frames" if others else PurePath(first.name).name

    def most(topic: str, name: str) -> float:
        return max((record.measured.get(name, 0) for record in by_topic[topic]), default=0)

    phrases = {
        "motion": f"aligned {{}} by up to {most('motion', 'motion'):.1f} px",
        "perspective": "corrected perspective in {}",
        "local warp": "added a local warp to {}",
        "light": f"matched the exposure of {{}} by up to {most('light', 'light'):.1%}",
        "hot pixels": f"repaired {most('hot pixels', 'hot pixels'):.0f} hot pixels",
        "dust": f"removed {most('dust', 'dust'):.0f} specks of dust",
        "size": "fitted {} to the reference's size",
        "spoiled": "left out the spoiled part of {}",
        "left out": "left out {}",
        "reference": "took {} as the reference",
        "unmatched": "could not match {} to the rest",
        "unverified motion": "left apparent motion in {} as it is",
        "unverified light": "left a change of brightness in {} as it is",
    }
    line = "; ".join(text.format(which(topic)) for topic, text in phrases.items() if by_topic[topic])
    return line and f"{line[0].upper()}{line[1:]}."


def transforms_of(report: Sequence[FrameRecord]) -> Array:
    """Return the (N, 3, 3) matrices that take (x, y, 1) in the uncropped result to each frame."""
    corrections = (record.correction for record in report)
    return np.array([c.transform if c and c.transform is not None else np.eye(3) for c in corrections])


def report_json(*reports: Sequence[FrameRecord]) -> str:
    """Return the records of a stack, or of each stack of a series, as JSON text."""
    frames = [
        {
            "stack": stack,
            "number": record.number,
            "name": record.name,
            "share": record.share,
            "transform": transform.tolist(),
            "measured": dict(record.measured),
            "done": dict(record.done),
            "notes": dict(record.notes),
        }
        for stack, report in enumerate(reports)
        for record, transform in zip(report, transforms_of(report), strict=True)
    ]
    line = summary([record for report in reports for record in report])
    return json.dumps(
        {"format": FORMAT_VERSION, "mfif": mfif.__version__, "summary": line, "frames": frames}, indent=1
    )
