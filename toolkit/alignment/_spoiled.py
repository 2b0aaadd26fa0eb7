"""Parts of a frame that change more than defocus can change them: a flash out of sync, a hand."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mfif.alignment._geometry import grown, warp_image
from mfif.alignment._light import Thumbnail
from mfif.alignment._view import ENCODED, LINEAR
from mfif.kernels.alignment.tiles import smooth
from mfif.kernels.runtime.arrays import Array

CHANGED = 0.5
"""A thumbnail's pixel has changed if it differs by this many standard deviations of the frame's values."""
FRINGE = 0.3
"""The changed part extends as far as this share of that difference."""
SWAY = 2
"""How far, in a thumbnail's pixels, parts of a scene may move without spoiling a frame."""
HIGHLIGHT_REACH = 5
"""How far, in a thumbnail's pixels, a highlight may spread: an eighth of the frame."""


def difference(known: Thumbnail, new: Thumbnail) -> Array:
    """Return how far two thumbnails differ, in units of the change that counts, with its sign, as (h, w)."""
    return _signed(new.values - known.values) * (known.seen & new.seen) / _unit(known, new)


def changed_part(known: Thumbnail, new: Thumbnail) -> Array | None:
    """Return an (h, w) mask of what has changed in a new frame beyond what defocus can do, if anything."""
    change = difference(known, new)
    if not (core := ~grown(abs(change) < 1, 1)).any():
        return None
    for step in 1, 2:
        for other in new.values - _blurred(known, step), _blurred(new, step) - known.values:
            core &= np.sign(change) * _signed(other) > 2 * FRINGE * _unit(known, new)
    # What has only moved a little, as leaves do, finds its value nearby.
    old, own = known.values[0], new.values[0]
    core &= np.maximum(_beyond_nearby(own, old), _beyond_nearby(old, own)) > _unit(known, new)
    # Clipping hides light that defocus brings out. So burnt-out parts grow, and glints become discs.
    (old_peaks, _), (peaks, specks) = _highlights(known), _highlights(new)
    core &= ~grown(old_peaks & peaks, HIGHLIGHT_REACH)
    core &= (change > 0) | ~grown(specks & (change < -1), HIGHLIGHT_REACH)
    if not core.any():
        return None
    fringe, size = abs(change) > FRINGE, 0
    while size < (size := core.sum()):
        core = grown(core, 1) & fringe
    part = ~grown(~grown(core, 4), 3)  # This closes the holes where the scene happened to look the same.
    steps = (new.values - known.values)[:, :, part]
    only_moved_about = (abs(steps.sum(axis=2)) <= FRINGE * abs(steps).sum(axis=2)).all(axis=1).any()
    # Where the rest of the frame changes too, as in wind, no one part is at fault.
    restless = abs(change[~part]).clip(FRINGE).sum() - FRINGE * (~part).sum() > abs(change[part]).sum() / 20
    return None if only_moved_about or restless else part


def _unit(known: Thumbnail, new: Thumbnail) -> float:
    """Return the change that counts. A frame that shows nothing has no measure of its own for that."""
    spreads = (
        abs((roots**2).mean(axis=(1, 2)) - means.mean(axis=(1, 2)) ** 2).max() ** 0.5
        for means, roots in (known.values, new.values)
    )
    return CHANGED * float(max(next(spreads), next(spreads) / 2)) + 1e-300


def _signed(change: Array) -> Array:
    """Return the largest change of any channel that the mean and the root mean square both show.

    Defocus keeps one of the two, or changes them in opposite directions.
    """
    up, down = np.maximum(change.min(axis=0), 0).max(axis=0), np.minimum(change.max(axis=0), 0).min(axis=0)
    return np.where(up > -down, up, down)


def _beyond_nearby(values: Array, others: Array) -> Array:
    """Return how far (C, h, w) values lie outside the range of the `others` around them."""
    wide = np.pad(others, [(0, 0), (SWAY, SWAY), (SWAY, SWAY)], "edge")
    around = sliding_window_view(wide, (2 * SWAY + 1,) * 2, (1, 2))
    return np.maximum(values - around.max(axis=(3, 4)), around.min(axis=(3, 4)) - values).max(axis=0)


def _blurred(thumbnail: Thumbnail, step: int) -> Array:
    means, roots = thumbnail.values * thumbnail.view.scale
    squares = np.array([smooth(smooth(plane), step) for plane in roots * abs(roots)], float)
    blurred = [smooth(smooth(plane), step) for plane in means], np.copysign(np.sqrt(abs(squares)), squares)
    return np.array(blurred) / thumbnail.view.scale


def _highlights(thumbnail: Thumbnail) -> tuple[Array, Array]:
    """Return where a frame is as bright as it gets, and where it is so only in specks."""
    view, cell = thumbnail.view, thumbnail.view.cell
    means, squares = view.planes[LINEAR].mean(axis=0), view.planes[ENCODED].mean(axis=0)
    rows, columns = thumbnail.seen.shape
    peaks = warp_image(np.sqrt(abs(squares)), thumbnail.motion)[: rows * cell, : columns * cell]
    peaks = peaks.reshape(rows, cell, columns, cell).max(axis=(1, 3))
    bright = peaks > 0.9 * means.max()
    return bright, bright & (peaks > 1.5 * view.scale * thumbnail.raw[0].mean(axis=0))
