"""Parts of a frame that change more than defocus can change them: a flash out of sync, a hand."""

import numpy as np

from mfif.alignment._geometry import warp_image
from mfif.alignment._light import Thumbnail
from mfif.alignment._view import ENCODED, LINEAR
from mfif.kernels.runtime.jit import Array

CHANGED = 0.5
"""A thumbnail's pixel has changed if it differs by this many standard deviations of the frame's values."""
FRINGE = 0.3
"""The changed part extends as far as this share of that difference."""
GLINT_REACH = 4
"""How far, in a thumbnail's pixels, the disc of a glint may reach: a tenth of the frame."""


def difference(known: Thumbnail, new: Thumbnail) -> Array:
    """Return how far two thumbnails differ, in units of the change that counts, with its sign, as (h, w)."""
    before, after = known.values, new.values
    means, roots = before[..., known.seen]
    spread = np.sqrt(abs((roots**2).mean(axis=1) - means.mean(axis=1) ** 2)).max()
    # Defocus changes the mean or the root mean square, or both in opposite directions.
    plain, squared = after - before
    change = (
        np.maximum(np.minimum(plain, squared), 0).max(axis=0),
        np.minimum(np.maximum(plain, squared), 0).min(axis=0),
    )
    return np.where(change[0] > -change[1], *change) * (known.seen & new.seen) / (CHANGED * spread + 1e-300)


def changed_part(known: Thumbnail, new: Thumbnail) -> Array | None:
    """Return an (h, w) mask of what has changed in a new frame, if anything has."""
    change = difference(known, new)
    if not (core := ~_grown(abs(change) < 1, 1)).any():
        return None
    # Clipping hides a sharp glint's light, so the disc around it does darken as it comes into focus.
    core &= (change > 0) | ~_grown(_highlights(new) & (change < -1), GLINT_REACH)
    if not core.any():
        return None
    fringe, size = abs(change) > FRINGE, 0
    while size < (size := core.sum()):
        core = _grown(core, 1) & fringe
    return ~_grown(~_grown(core, 4), 3)  # This closes the holes where the scene happened to look the same.


def _highlights(thumbnail: Thumbnail) -> Array:
    """Return where a frame has specks that are as bright as anything in it, and far brighter than around."""
    view, cell = thumbnail.view, thumbnail.view.cell
    means, squares = view.planes[LINEAR].mean(axis=0), view.planes[ENCODED].mean(axis=0)
    peaks = warp_image(means + 2 * np.sqrt(abs(squares - means**2)), thumbnail.motion)
    rows, columns = thumbnail.seen.shape
    peaks = peaks[: rows * cell, : columns * cell].reshape(rows, cell, columns, cell).max(axis=(1, 3))
    return (peaks > 0.9 * means.max()) & (peaks > 2 * view.scale * thumbnail.raw[0].mean(axis=0))


def _grown(mask: Array, steps: int) -> Array:
    for _ in range(steps):
        tall = mask.copy()
        tall[1:] |= mask[:-1]
        tall[:-1] |= mask[1:]
        mask = tall.copy()
        mask[:, 1:] |= tall[:, :-1]
        mask[:, :-1] |= tall[:, 1:]
    return mask
