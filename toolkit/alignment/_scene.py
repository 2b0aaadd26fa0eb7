"""Why a frame could not be registered: it may show too little, or something else."""

from typing import NamedTuple

import numpy as np

from mfif.alignment._geometry import laplacian, warp_plane
from mfif.alignment._motion import SMALLEST
from mfif.alignment._view import LINEAR, View
from mfif.kernels.alignment.registration import smooth
from mfif.kernels.runtime.jit import Array

FAINT = 1 / 12
"""A frame with this share of another's coarse detail, or less, is empty beside it."""


class _Bands(NamedTuple):
    grain: Array
    """The local standard deviation of the frame's own pixels."""
    coarse: Array
    slopes: Array
    structured: bool
    """Whether the coarse detail is more than the fine detail would leave if it were noise."""


def other_scene(anchor: View, view: View, guess: Array) -> bool:
    """Tell whether two frames hold detail that contradicts, where defocus would only have lost it."""
    known, new = _bands(anchor, np.eye(3)), _bands(view, guess)
    if _related(known, new) or _size(known.coarse) <= 2 * FAINT * _size(new.coarse):
        return False
    # No lens adds grain, but fusion would take it for the sharpest detail of all.
    if np.quantile(new.grain, 0.25) > max(2 * np.quantile(known.grain, 0.25), _size(known.grain) / 2):
        return True
    # Fluorescent specks at different depths share no place, on a dark ground that they do share.
    if _cosine(np.abs(known.coarse), np.abs(new.coarse), 2) < 0.15 and _dark_ground(anchor, view):
        return False
    overlap = _cosine(np.abs(known.coarse), np.abs(new.coarse)) > 0.2
    return known.structured and new.structured and overlap and _size(new.coarse) > FAINT * _size(known.coarse)


def _dark_ground(*views: View) -> bool:
    """Tell whether most of each frame lies near one low level."""
    levels = [np.quantile(view.planes[LINEAR], (0.05, 0.5, 0.995)) / view.scale for view in views]
    floor, middle, top = np.transpose(levels)
    return bool(middle.max() - floor.min() < 0.2 * (top.max() - floor.min()))


def _related(a: _Bands, b: _Bands) -> bool:
    # The plain correlation passes over empty ground, and the compressed one over blurred glints.
    pairs = (a.slopes, b.slopes), (a.coarse, b.coarse)
    return any(sum(_cosine(*pair, power) for pair in pairs) > 0.6 for power in (1, 0.3))


def _bands(view: View, matrix: Array) -> _Bands:
    image = smooth(view.luminance(LINEAR), 1)
    fine = laplacian(image).astype(float) / view.scale
    image, shrink = smooth(warp_plane(image, matrix), 2), 2
    while min(image.shape) >= 2 * SMALLEST:
        image, shrink = smooth(image, 2), 2 * shrink
    values = image.astype(float) / view.scale
    coarse, slopes = laplacian(values), np.array(np.gradient(values))
    local = ([smooth(plane, 2).astype(float) for plane in planes] for planes in view.planes)
    variance = sum(abs(square) - mean**2 for mean, square in zip(*local, strict=True))
    return _Bands(
        np.sqrt(np.maximum(variance, 0)) / view.scale,
        coarse,
        slopes,
        _size(coarse) * shrink > 2 * _size(fine),
    )


def _size(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _cosine(a: Array, b: Array, power: float = 1) -> float:
    a, b = (np.sign(values) * np.abs(values) ** power for values in (a, b))
    return float(np.mean(a * b)) / (_size(a) * _size(b) or 1)
