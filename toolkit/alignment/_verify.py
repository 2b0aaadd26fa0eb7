"""Verifying a correction by its result, and every number that the decision to correct rests on.

To any estimator, defocus can look like motion or flicker. But a true correction leaves less of one frame that
no blur of the other explains, and a false one does not.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mfif.alignment._geometry import Motion, warp_image
from mfif.alignment._motion import inside, tile_corners
from mfif.alignment._view import READINGS, View
from mfif.kernels.alignment.residual import RESIDUAL, SHARED, VARIANCE, blurs, residuals
from mfif.kernels.alignment.tiles import TILE
from mfif.kernels.runtime.arrays import Array

CLEAR = 0.7
"""A correction clearly helps if it leaves this share of the residual, or less. Defocus alone seldom gets
below 0.8."""
OVERWHELMING = 0.25
"""The same share for a microscope's slices, in which a leaning object truly looks like a moving one."""
LEAST_AREA = 12
"""The area, in tiles, on which slices must show that. One or two leaning objects cover less."""
UNEXPLAINED = 0.1
"""The largest share of their variance that corrected frames may leave unexplained. Beyond it they do not
show one scene under two blurs, and say nothing of motion or light. Slices may leave only its square."""
FURTHER = 0.85
"""A homography must leave this share of what a similarity left, or less, and a local warp its square. Their
extra freedom alone gains a few percent. So must a gain, once a stack has been seen to flicker."""
LEAST_MOTION = 0.25
"""Motion of the corners, in pixels, below which resampling would cost more sharpness than it gains."""
LEAST_LIGHT = 0.01
"""The share by which the light must change. A smaller step between frames cannot be seen."""
CLEAR_LIGHT = 0.35
"""A gain clearly helps if it leaves this share of the difference in brightness, or less. Blur and clipping
change the light along outlines only, so a gain explains under half of that."""
DARK_GROUND = 0.2
"""Frames glow on a dark ground if half their area lies within this share of the way from their darkest to
their brightest part. They are then taken for fluorescence. Colours must be twice as dark."""
SAME_PLACES = 0.7
"""The least correlation between the channels of a colour photograph on a dark ground."""


class Verdict(NamedTuple):
    """How two frames agree under a motion."""

    ratio: float
    """The residual under it over that under its rival: below 1 where it helps."""
    unexplained: float
    """The residual under it as a share of the variance."""
    moved_area: float = 0
    """The area, in tiles, on which it helps overwhelmingly. Two details that repeat exactly count as one."""
    credulous: float = 1
    """What `ratio` would be if the verdict were not wary."""

    def holds(self, bound: float) -> bool:
        """Tell whether the motion leaves at most `bound` of its rival's residual, and explains the frames."""
        if bound <= OVERWHELMING and (self.moved_area < LEAST_AREA or self.unexplained > UNEXPLAINED**2):
            return False
        return self.ratio < bound and self.unexplained < UNEXPLAINED


class Comparison:
    """Two frames, under any of the motions that may lie between them."""

    def __init__(self, first: View, second: View, reading: int) -> None:
        self._first, self._second, self._reading = first, second, reading
        self._spacing = max(min(first.size) // 11, TILE) if min(first.size) >= 6 * TILE else TILE // 2
        self._corners = tile_corners(first.size, self._spacing)
        self._tables: list[tuple[Motion, Array]] = []

    def verdict(self, motion: Motion, rival: Motion, *, wary: bool = False) -> Verdict:
        """Compare two motions on the tiles that both keep in view, each as far as it holds sharp detail.

        A `wary` verdict gives no credit for what bright shapes do by themselves when they blur: grow.
        """
        own, other = self._table(motion), self._table(rival)
        both = np.isfinite(own[:, RESIDUAL] + other[:, RESIDUAL])
        own, other = own[both], other[both]
        weights = np.sqrt(np.maximum(own[:, SHARED], other[:, SHARED]))
        if not weights.sum() > 0:
            return Verdict(1, 1)
        weights /= weights.sum()
        variance = np.maximum(own[:, VARIANCE], other[:, VARIANCE]) + 1e-12
        left, before = (table[:, RESIDUAL] + 1e-4 * variance for table in (own, other))
        # Means of logarithms, since one glint could outweigh all else in a sum.
        gains, unexplained = np.log(left / before), math.exp(np.log(left / variance) @ weights)
        credulous = math.exp(gains @ weights)
        if wary:
            gains = np.where(gains < 0, gains * (1 - self._growth(motion)[both]), gains)
        moved_area = (gains < math.log(OVERWHELMING)).sum() * (self._spacing / TILE) ** 2
        if wary and unexplained < UNEXPLAINED**3:  # Slices never repeat so exactly, but for a lone spot.
            moved_area = max(moved_area, self._details() / 2)
        return Verdict(math.exp(gains @ weights), unexplained, float(moved_area), credulous)

    def _details(self) -> int:
        """Count the bright points of the first frame's fine detail."""
        fine = np.subtract(*self._first.blurs(self._reading)[:2])
        around = np.max([fine[:-2, 1:-1], fine[2:, 1:-1], fine[1:-1, :-2], fine[1:-1, 2:]], axis=0)
        return int((fine[1:-1, 1:-1] > np.maximum(around, fine.max() / 10)).sum())

    def _growth(self, motion: Motion) -> Array:
        """Return for each tile how far, from 0 to 1, a motion only widens or only narrows bright parts."""
        plane, places = self._second.pyramid(self._reading)[0], tuple(self._corners.T[::-1])
        change = sliding_window_view(warp_image(plane, motion) - plane, (TILE, TILE))[places]
        net, gross = change.sum(axis=(1, 2)), np.abs(change).sum(axis=(1, 2)) + 1e-20
        growth = np.sqrt(np.maximum(net / gross * net.sum() / gross.sum(), 0))
        # A burnt-out shape grows on its blurred side alone, which looks just like a shift.
        burnt = np.zeros(len(net), bool)
        for view in self._first, self._second:
            if np.isfinite(view.plateau).any():
                burnt |= sliding_window_view(view.clipped, (TILE, TILE))[places].any(axis=(1, 2))
        return np.maximum(growth, burnt * np.sqrt(abs(net) / gross))

    def _table(self, motion: Motion) -> Array:
        for known, table in self._tables:
            if known is motion:
                return table
        plane = self._second.pyramid(self._reading)[0]
        moved = warp_image(plane, motion)
        second = self._second.blurs(self._reading) if moved is plane else blurs(moved)
        table, seen = np.full((len(self._corners), 3), np.nan), inside(self._corners, motion)
        table[seen] = residuals(self._first.blurs(self._reading), second, self._corners[seen])
        self._tables.append((motion, table))
        return table


def against_rest(first: View, second: View, motion: Motion) -> Verdict:
    """Compare a motion with none, warily, and each under the reading of the values that suits it best."""
    still = Motion(first.size)
    verdicts = [Comparison(first, second, READINGS[0]).verdict(motion, still, wary=True)]
    if verdicts[0].credulous > 1:
        return verdicts[0]
    verdicts.append(Comparison(first, second, READINGS[1]).verdict(motion, still, wary=True))
    best = min(verdicts, key=lambda verdict: verdict.unexplained)
    at_rest = min(verdict.unexplained / verdict.credulous for verdict in verdicts)
    handicap = best.unexplained / best.credulous / at_rest
    return best._replace(ratio=best.ratio * handicap, credulous=best.credulous * handicap)


def light_ratio(first: Array, second: Array, corrected: Array) -> float:
    """Return the share of the difference between two thumbnails that is left once `second` is `corrected`.

    All are (2, C, N): local means and root mean squares. Parts that are coming into focus count for little.
    """
    before, after = (np.sqrt(np.abs(x[1] ** 2 - x[0] ** 2)).sum(axis=0) for x in (first, corrected))
    change = np.abs(after - before)
    weights = 1 / (1 + (change / (np.sort(change)[len(change) // 2] + 1e-300)).clip(0, 1e6) ** 2)
    left, whole = (np.abs(x - first).sum(axis=1) @ weights for x in (corrected, second))
    # Defocus keeps the light under one reading, and flicker under neither.
    return float(left.min() / (whole.min() + 1e-300))


def glows(view: View, colours: bool) -> bool:
    """Tell whether a frame looks like fluorescence: bright things on a dark ground, and no photograph.

    Three channels may be colours or stains. An object's colours are bright in the same places, more or less.
    """
    if colours:
        channels = view.thumbnail()[0, :3].reshape(-1, view.thumbnail()[0, 0].size)
        channels -= channels.mean(axis=1, keepdims=True)
        channels /= np.linalg.norm(channels, axis=1, keepdims=True) + 1e-300
        if (channels @ channels.T).min() > SAME_PLACES:
            return False
    values = np.sort(view.planes[0, :, ::2, ::2].sum(axis=0), axis=None)
    floor, middle, top = values[[len(values) // 20, len(values) // 2, -1 - len(values) // 4000]]
    return bool(middle - floor < DARK_GROUND * (top - floor) / (2 if colours else 1))
