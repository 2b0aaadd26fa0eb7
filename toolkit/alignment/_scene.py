"""Whether two frames show the same scene."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mfif.alignment._geometry import Motion, laplacian
from mfif.alignment._light import Thumbnail
from mfif.alignment._motion import register
from mfif.alignment._verify import Comparison
from mfif.alignment._view import ENCODED, LINEAR, View
from mfif.core.arrays import as_image
from mfif.core.axes import nearly_same_size
from mfif.core.frames import Frame, fitted
from mfif.core.report import FrameRecord
from mfif.kernels.runtime.arrays import Array

RELATED = 0.3
"""Thumbnails whose slopes and curvatures correlate this well show one scene. Unrelated ones stay near 0."""
FAINT = 1 / 3
"""Beside a frame with this share of its coarse detail, or less, a frame may just have come into focus."""
PERIODIC = 0.4
"""A pattern has this share of its detail, or more, in a fiftieth of the frequencies."""
STRANGE = 0.3
"""Frames of different scenes leave at least this share of each other's fine detail unexplained."""


class _Outline(NamedTuple):
    slopes: Array
    curvature: Array
    strength: float
    """Of the curvature, in the frame's units."""
    structured: bool
    """Whether that is well above what the frame's grain would leave if it were noise."""
    grain: float
    """The local standard deviation in the calmest quarter of the frame."""


def same_scene(a: ArrayLike, b: ArrayLike) -> bool:
    """Tell whether two images may be frames of one stack, allowing for defocus, exposure and a shaky hand.

    Parameters
    ----------
    a, b : (H, W) or (H, W, C) arrays
        Previews of a few hundred pixels a side are enough.

    Examples
    --------
    >>> import skimage.data
    >>> camera, brick = skimage.data.camera(), skimage.data.brick()
    >>> same_scene(camera[:400, :400], camera[20:420, 9:409]), same_scene(camera, brick)
    (True, False)
    """
    frames = [Frame(as_image(image, name), FrameRecord(0, name)) for image, name in ((a, "a"), (b, "b"))]
    if not nearly_same_size(*(frame.pixels.shape for frame in frames)):
        return False
    first, second = (View.of(fitted(frame, frames[0].pixels.shape)) for frame in frames)
    if first.tiny or register(first.pyramid(ENCODED), second.pyramid(ENCODED), Motion(first.size)):
        return True
    outlines = (_outline(Thumbnail.of(view, Motion(view.size))) for view in (first, second))
    return _related(*outlines)


def other_scene(known: Thumbnail, new: Thumbnail) -> bool:
    """Tell whether a frame that matched nothing surely shows something else, and has not just lost detail."""
    old, own = _outline(known), _outline(new)
    if not old.structured or _related(old, own) or _same_pattern(old, own):
        return False
    # No lens adds grain, but fusion would take it for the sharpest detail of all.
    grainy = own.grain > max(2 * old.grain, old.strength)
    if not (grainy or (own.structured and FAINT < own.strength / old.strength < 1 / FAINT)):
        return False
    # Defocus can reverse a pattern's contrast, which only this comparison allows for.
    motion = known.motion.inverse().then(new.motion)
    first, second = known.view, new.view
    if not first.halved().tiny:  # Noise, which nothing explains, counts for less there.
        first, second = first.halved(), second.halved()
        motion = Motion(motion.size, motion.matrix).scaled(0.5, first.size, -0.25)
    return Comparison(first, second, LINEAR).verdict(motion, motion).unexplained > STRANGE


def unlit(known: Thumbnail, new: Thumbnail) -> bool:
    """Tell whether a frame is black beside another, as when a flash did not fire."""
    own, usual = (each.view.planes[LINEAR] / np.float64(each.view.scale) for each in (new, known))
    return bool(abs(own).max() < usual.mean() / 2 and np.ptp(own) < np.ptp(usual))


def _outline(thumbnail: Thumbnail) -> _Outline:
    means, roots = thumbnail.raw
    image, variance = means.mean(axis=0), np.abs(roots**2 - means**2).mean(axis=0)
    curvature, grain = laplacian(image), float(np.sqrt(np.sort(variance, axis=None)[variance.size // 4]))
    # White noise of deviation s leaves a curvature of about 0.3 s / n in a thumbnail that is n times smaller.
    noise = 0.3 * float(np.sqrt(variance.mean())) / (thumbnail.view.cell * thumbnail.view.factor)
    strength = _size(curvature)
    return _Outline(np.array(np.gradient(image)), curvature, strength, strength > 3 * noise, grain)


def _related(a: _Outline, b: _Outline) -> bool:
    # The plain correlation passes over empty ground, and the compressed one over blurred glints.
    pairs = (a.slopes, b.slopes), (a.curvature, b.curvature)
    return any(sum(_cosine(*pair, power) for pair in pairs) / 2 > RELATED for power in (1, 0.3))


def _same_pattern(a: _Outline, b: _Outline) -> bool:
    """Tell whether two frames repeat with the same periods, whatever the sign of their contrast."""
    first, second = (abs(np.fft.rfft2(each.curvature)).ravel() ** 2 for each in (a, b))
    peaks = np.argsort(first)[-max(len(first) // 50, 1) :]
    return all(power[peaks].sum() > PERIODIC * power.sum() for power in (first, second))


def _size(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _cosine(a: Array, b: Array, power: float) -> float:
    a, b = (np.sign(values) * np.abs(values) ** power for values in (a, b))
    return float(np.mean(a * b)) / (_size(a) * _size(b) or 1)
