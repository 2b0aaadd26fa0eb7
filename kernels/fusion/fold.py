"""Folding a frame into the composite by Y-Net's decision, on the CPU.

Most pixels are decided beyond doubt, so they are handled in runs that are skipped or copied whole.
"""

from typing import NamedTuple

import numpy as np

from mfif.kernels.fusion.decision import CERTAIN, locate, share
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.backend import Backend, has_cuda_form
from mfif.kernels.runtime.jit import float32, lean_kernel, uint32
from mfif.kernels.runtime.threads import parallel

RUN = 16


class Composite(NamedTuple):
    """The frames fused so far. The index and the lead are (H, W), or empty if they are not wanted."""

    image: Array
    index: Array  # type: ignore[assignment]
    lead: Array
    """The share of the frame that `index` names."""


@has_cuda_form
def begin(backend: Backend, frame: Array, number: int, maps: bool) -> Composite:
    """Return the composite of one (H, W, C) frame."""
    shape = frame.shape[:2] if maps else (0, 0)
    return Composite(
        frame.copy(),
        np.full(shape, number, np.int32),
        np.ones(shape, np.float32),
    )


@has_cuda_form
def fold(
    backend: Backend,
    composite: Composite,
    frame: Array,
    number: int,
    valid: Array | None,
    logit: Array,
    reduction: int,
    deciding: range,
    slack: float,
) -> None:
    """Blend `frame` into `composite` where it is `valid`, by the `logit` of its reduced form.

    The channels `deciding` give the contrast for `decision.share`. An infinite `slack` only selects.
    """
    mask = np.empty((0, 0), bool) if valid is None else valid
    settings = logit, float32(1 / reduction), deciding.start, deciding.stop, float32(slack)
    image, index, lead = composite
    height, width, _ = frame.shape
    old, new = image.reshape(height, -1), frame.reshape(height, -1)

    def band(start: int, stop: int) -> None:
        room = _Rows(*np.empty((3, max(width, logit.shape[1])), np.float32), *np.empty((2, width), np.uint32))
        _fold(old, new, index, lead, number, mask, room, *settings, start, stop)

    parallel(band, height, cost=width)


class _Rows(NamedTuple):
    """One thread's scratch space."""

    line: Array
    """The reduced logit at a row."""
    enlarged: Array
    parts: Array
    """With `lefts` and `rights`, what `locate` says of each column."""
    lefts: Array
    rights: Array


@lean_kernel
def _fold(
    image: Array,
    frame: Array,
    index: Array,
    lead: Array,
    number: int,
    valid: Array,
    room: _Rows,
    logit: Array,
    step: float,
    first_deciding: int,
    end_deciding: int,
    slack: float,
    start: int,
    stop: int,
) -> None:
    """Fold rows of (H, W·C) images."""
    line, enlarged, parts, lefts, rights = room
    width, reduced = len(lefts), logit.shape[1]
    depth = frame.shape[1] // width
    for x in range(width):
        lefts[x], rights[x], parts[x] = locate(x, step, reduced)
    for y in range(uint32(start), uint32(stop)):
        upper, lower, part = locate(y, step, len(logit))
        for x in range(reduced):
            line[x] = logit[upper, x] + part * (logit[lower, x] - logit[upper, x])
        if step < 1:
            for x in range(width):
                enlarged[x] = line[lefts[x]] + parts[x] * (line[rights[x]] - line[lefts[x]])
        row = enlarged if step < 1 else line
        if len(valid):
            for x in range(width):
                row[x] = row[x] if valid[y, x] else -CERTAIN
        for first in range(0, width, RUN):
            run = range(uint32(first), uint32(min(first + RUN, width)))
            votes = 0
            for x in run:
                votes += (row[x] >= CERTAIN) - (row[x] <= -CERTAIN)
            if votes == -RUN:
                continue
            if votes == RUN:
                for i in range(uint32(first * depth), uint32((first + RUN) * depth)):
                    image[y, i] = frame[y, i]
                if index.size:
                    for x in run:
                        index[y, x], lead[y, x] = number, 1
                continue
            for x in run:
                weight = float32(row[x] > 0)
                if abs(row[x]) < CERTAIN:
                    contrast = float32(0)
                    for i in range(uint32(x * depth + first_deciding), uint32(x * depth + end_deciding)):
                        contrast = max(contrast, abs(float32(frame[y, i]) - float32(image[y, i])))
                    weight = share(row[x], contrast, slack)
                if weight == 0:
                    continue
                rounding = 0.5 if image.itemsize <= 2 else 0.0  # Only integers are that narrow.
                for i in range(uint32(x * depth), uint32((x + 1) * depth)):
                    mixed = image[y, i] + weight * (np.float64(frame[y, i]) - image[y, i]) + rounding
                    image[y, i] = frame[y, i] if weight == 1 else mixed
                if index.size:
                    lead[y, x] *= 1 - weight
                    if weight > lead[y, x]:
                        index[y, x], lead[y, x] = number, weight
