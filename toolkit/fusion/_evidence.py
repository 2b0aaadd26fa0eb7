"""Evidence about the whole stack, which a fold that sees two images at a time forgets."""

import dataclasses
import functools
import math

import numpy as np

from mfif.core.frames import Frame
from mfif.fusion._focus_curve import TINY, Cells, FocusCurve, smoothed
from mfif.fusion._registry import Fused, Restorable
from mfif.kernels.fusion.detail import StrongestDetail
from mfif.kernels.fusion.evidence import Candidates, ValueRange, enlarged, projections, update_projections
from mfif.kernels.fusion.fold import Composite, begin, fold
from mfif.kernels.runtime.arrays import Array

# Ratios of the focus measure
SHARPER = 1.5  # The peak over the composite's, from which the fold has plainly lost detail
SOFTER = 0.85  # The restored image's over the composite's, below which more than noise has gone
NOISE_CONTRAST, CLEAR_CONTRAST = 0.35, 0.7  # `FocusCurve.contrast` that noise alone reaches, and that is sure
# In units of the frames' spread
FAINTEST = 0.01  # A focus measure that rounding to 8 bits can cause
SAME_TONE = 0.15  # Beyond this difference, the detail is another surface's, seen through or within a glow.

HIGHLIGHT = 4  # Times the first frame's brightest sample. Beyond, a float's detail would ring far around it.
UNKNOWN = -1  # Stands in the index for the sharpest frames, until their numbers are copied there.


class Evidence:
    """The focus curve, the image that it alone would choose, and the projections that restoration needs.

    None of them depends on the order of the frames, or grows with their number.
    """

    def __init__(self, first: Frame, cells: Cells, *, maps: bool, project: bool) -> None:
        self.cells, self.count = cells, 1
        self.curve = FocusCurve(first.number, cells.measure(first.pixels).focus)
        self.sharpest = begin(cells.backend, first.pixels, first.number, maps)
        self.projections = None
        if project:
            self.projections = projections(cells.backend, first.pixels)
            limit = HIGHLIGHT * float(abs(first.sample().astype(float)).max()) or math.inf
            self.detail = StrongestDetail(cells.backend, cells.shape, cells.reduction, limit)
            self.detail.add(first.pixels)

    def add(self, frame: Frame) -> None:
        """Take in one more frame."""
        self.count += 1
        focus = self.cells.measure(frame.pixels).focus
        lead = (focus - self.curve.peak) / (focus + self.curve.peak + TINY)
        self._fold(self.sharpest, frame.pixels, frame.number, frame.valid, lead * np.float32(1000))
        if frame.valid is not None:
            focus[~self.cells.centres(frame.valid)] = np.nan
        self.curve.add(frame.number, focus)
        if self.projections:
            update_projections(self.cells.backend, self.projections, frame.pixels, self.count)
            self.detail.add(frame.pixels)

    def conclude(self, composite: Composite, spread: float, values: ValueRange) -> Fused:
        """Overrule the fold where it is plainly wrong, and return the result with its maps and candidates."""
        backend, shape, side = self.cells.backend, self.cells.shape[:2], self.cells.side
        own, best = self.cells.measure(composite.image), self.cells.measure(self.sharpest.image)
        contrast = self.curve.contrast(FAINTEST * spread)
        clarity = ((contrast - NOISE_CONTRAST) / (CLEAR_CONTRAST - NOISE_CONTRAST)).clip(0, 1)
        peak = np.minimum(self.curve.peak, best.focus)  # Seams between frames raise the second.
        alike = (abs(own.tone - best.tone) <= np.minimum(SAME_TONE * spread, 2 * peak)) & (clarity > 0)
        holes = _wide_areas(
            alike & (clarity > 0.25) & (peak > SHARPER * own.focus), alike & (peak > own.focus)
        )
        index = composite.index
        if holes.any():
            logit = (smoothed(holes.astype(np.float32), 1) - np.float32(0.5)) * np.float32(1000)
            self._fold(composite, self.sharpest.image, UNKNOWN, None, logit)
            if index.size:
                numbers, sharpest = backend.to_host(index), backend.to_host(self.sharpest.index)
                index = backend.put(np.where(numbers == UNKNOWN, sharpest, numbers))
        candidates = self.projections and Candidates(
            self.detail.missing_from(composite.image), *self.projections, values, self.cells.reduction
        )
        keep_detail = functools.partial(_keep_detail, self.cells, clarity)
        fused = Fused(composite.image, restorable=candidates and Restorable(candidates, keep_detail))
        if not index.size:
            return fused
        kept = np.where(holes, np.float32(1), np.minimum(SHARPER * own.focus / (peak + TINY), 1) ** 2)
        confidence, focus = (enlarged(backend, x, shape, side) for x in (clarity * kept, self.curve.depth()))
        return dataclasses.replace(fused, index=index, confidence=confidence, best_focus=focus)

    def _fold(self, into: Composite, image: Array, number: int, valid: Array | None, logit: Array) -> None:
        backend = self.cells.backend
        fold(backend, into, image, number, valid, backend.put(logit), self.cells.side, range(0), math.inf)


def _keep_detail(cells: Cells, clarity: Array, restored: Array, composite: Array) -> None:
    """Fade back to the composite where a wide area has lost detail that comes and goes with focus."""
    lost = (cells.measure(restored).focus < SOFTER * cells.measure(composite).focus) & (clarity > 0.5)
    share = 4 * smoothed(lost.astype(np.float32), 12) - 1  # From a quarter of the cells around, to half
    if share.max() > 0:
        backend, logit = cells.backend, 2 * smoothed(share.clip(0, 1), 4) - 1
        target = Composite(restored, backend.empty((1, 0), np.int32), backend.empty((1, 0)))
        fold(backend, target, composite, 0, None, backend.put(logit), cells.side, range(cells.shape[2]), 0)


def _wide_areas(sure: Array, possible: Array) -> Array:
    """Return the patches of `sure` cells that are some five cells wide, grown a little into `possible` ones.

    Anything narrower may be the rim of a blur, which Y-Net is right to leave out.
    """
    seeds = smoothed(sure.astype(np.float32), 6) > 0.8
    return possible & (smoothed(seeds.astype(np.float32), 24) > 0.02) if seeds.any() else seeds
