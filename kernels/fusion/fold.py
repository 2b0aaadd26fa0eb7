"""Folding a frame into the composite by Y-Net's decision, on the CPU.

Most pixels are decided beyond doubt, so they are handled in runs that are skipped or copied whole.
"""

from typing import NamedTuple

import numpy as np

from mfif.kernels.fusion.decision import CERTAIN, locate, share
from mfif.kernels.runtime.backend import Backend, has_cuda_form
from mfif.kernels.runtime.jit import Array, float32, kernel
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
    valid = np.empty((0, 0), bool) if valid is None else valid
    settings = logit, float32(1 / reduction), deciding.start, deciding.stop, float32(slack)
    arguments = *composite, frame, number, valid, *settings
    parallel(_fold, len(frame), *arguments, cost=frame.shape[1])


@kernel
def _fold(
    image: Array,
    index: Array,
    lead: Array,
    frame: Array,
    number: int,
    valid: Array,
    logit: Array,
    step: float,
    first_deciding: int,
    end_deciding: int,
    slack: float,
    start: int,
    stop: int,
) -> None:
    _, width, depth = frame.shape
    line, enlarged = np.empty(logit.shape[1], np.float32), np.empty(width, np.float32)
    lefts, rights, parts = np.empty(width, np.uint32), np.empty(width, np.uint32), np.empty(width, np.float32)
    for x in range(width):
        lefts[x], rights[x], parts[x] = locate(x, step, len(line))
    for y in range(start, stop):
        upper, lower, part = locate(y, step, len(logit))
        for x in range(len(line)):
            line[x] = logit[upper, x] + part * (logit[lower, x] - logit[upper, x])
        if step < 1:
            for x in range(width):
                enlarged[x] = line[lefts[x]] + parts[x] * (line[rights[x]] - line[lefts[x]])
        row = enlarged if step < 1 else line
        old, new = image[y].reshape(-1), frame[y].reshape(-1)
        if len(valid):
            for x in range(width):
                row[x] = row[x] if valid[y, x] else -CERTAIN
        for first in range(0, width, RUN):
            run = range(np.uint32(first), np.uint32(min(first + RUN, width)))
            votes = 0
            for x in run:
                votes += (row[x] >= CERTAIN) - (row[x] <= -CERTAIN)
            if votes == -RUN:
                continue
            if votes == RUN:
                for i in range(np.uint32(first * depth), np.uint32((first + RUN) * depth)):
                    old[i] = new[i]
                if index.size:
                    for x in run:
                        index[y, x], lead[y, x] = number, 1
                continue
            for x in run:
                weight = float32(row[x] > 0)
                if abs(row[x]) < CERTAIN:
                    contrast = float32(0)
                    for c in range(first_deciding, end_deciding):
                        contrast = max(contrast, abs(float32(frame[y, x, c]) - float32(image[y, x, c])))
                    weight = share(row[x], contrast, slack)
                if weight == 0:
                    continue
                rounding = 0.5 if image.itemsize <= 2 else 0.0  # Only integers are that narrow.
                for c in range(depth):
                    mixed = image[y, x, c] + weight * (np.float64(frame[y, x, c]) - image[y, x, c]) + rounding
                    image[y, x, c] = frame[y, x, c] if weight == 1 else mixed
                if index.size:
                    lead[y, x] *= 1 - weight
                    if weight > lead[y, x]:
                        index[y, x], lead[y, x] = number, weight
