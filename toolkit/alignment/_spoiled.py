"""Parts of a frame that change more than defocus can change them: a flash out of sync, a hand."""

import numpy as np

from mfif.alignment._geometry import warp_image
from mfif.alignment._light import Thumbnail
from mfif.alignment._view import ENCODED, LINEAR
from mfif.kernels.alignment.tiles import smooth
from mfif.kernels.runtime.jit import Array

CHANGED = 0.5
"""A thumbnail's pixel has changed if it differs by this many standard deviations of the frame's values."""
FRINGE = 0.3
"""The changed part extends as far as this share of that difference."""
HIGHLIGHT_REACH = 5
"""How far, in a thumbnail's pixels, a highlight may spread: an eighth of the frame."""


def difference(known: Thumbnail, new: Thumbnail) -> Array:
    """Return how far two thumbnails differ, in units of the change that counts, with its sign, as (h, w)."""
    return _signed(new.values - known.values) * (known.seen & new.seen) / _unit(known)


def changed_part(known: Thumbnail, new: Thumbnail) -> Array | None:
    """Return an (h, w) mask of what has changed in a new frame beyond what defocus can do, if anything."""
    change = difference(known, new)
    if not (core := ~_grown(abs(change) < 1, 1)).any():
        return None
    for step in 1, 2:
        for other in new.values - _blurred(known, step), _blurred(new, step) - known.values:
            core &= np.sign(change) * _signed(other) > 2 * FRINGE * _unit(known)
    # Clipping hides light that defocus brings out. So burnt-out parts grow, and glints become discs.
    (old_peaks, _), (peaks, specks) = _highlights(known), _highlights(new)
    core &= ~_grown(old_peaks & peaks, HIGHLIGHT_REACH)
    core &= (change > 0) | ~_grown(specks & (change < -1), HIGHLIGHT_REACH)
    if not core.any():
        return None
    fringe, size = abs(change) > FRINGE, 0
    while size < (size := core.sum()):
        core = _grown(core, 1) & fringe
    part = ~_grown(~_grown(core, 4), 3)  # This closes the holes where the scene happened to look the same.
    steps = (new.values - known.values)[:, :, part]
    only_moved_about = (abs(steps.sum(axis=2)) <= FRINGE * abs(steps).sum(axis=2)).all(axis=1).any()
    return None if only_moved_about else part


def _unit(thumbnail: Thumbnail) -> float:
    means, roots = thumbnail.values[..., thumbnail.seen]
    return CHANGED * float(np.sqrt(abs((roots**2).mean(axis=1) - means.mean(axis=1) ** 2)).max()) + 1e-300


def _signed(change: Array) -> Array:
    """Return the largest change of any channel that the mean and the root mean square both show.

    Defocus keeps one of the two, or changes them in opposite directions.
    """
    up, down = np.maximum(change.min(axis=0), 0).max(axis=0), np.minimum(change.max(axis=0), 0).min(axis=0)
    return np.where(up > -down, up, down)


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


def _grown(mask: Array, steps: int) -> Array:
    for _ in range(steps):
        tall = mask.copy()
        tall[1:] |= mask[:-1]
        tall[:-1] |= mask[1:]
        mask = tall.copy()
        mask[:, 1:] |= tall[:, :-1]
        mask[:, :-1] |= tall[:, 1:]
    return mask
