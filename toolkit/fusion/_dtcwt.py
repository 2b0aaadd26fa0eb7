"""Fusion in the dual-tree complex wavelet transform, built from four real transforms in PyWavelets.

Along each axis, tree 1 samples halfway between the samples of tree 0 at every level. That makes their
wavelets a Hilbert pair, so the size of a complex coefficient hardly changes when the image shifts.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import pywt

from mfif.core.frames import Frame
from mfif.fusion._bands import check_levels, fuse_wavelets
from mfif.fusion._registry import Fused, Method, Reach, Request
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.threads import parallel

Step = TypeVar("Step")

# Kingsbury's Q-shift filter with six taps that are not zero. Its delay is a quarter of a sample.
_Q_SHIFT = (0.03516384, 0, -0.08832942, 0.23389032, 0.76027237, 0.5875183, 0, -0.11430184, 0, 0)
_DEEPER = [pywt.Wavelet(filter_bank=pywt.orthogonal_filter_bank(taps)) for taps in (_Q_SHIFT, _Q_SHIFT[::-1])]
_FIRST = "bior2.2"  # LeGall's 5/3 pair, which tree 1 applies one pixel later
_TREES = list(itertools.product((0, 1), repeat=2))
# The transforms are periodic, so the image is mirrored this far to keep its opposite edges apart.
_BORDER = 32


def dtcwt(frames: Iterator[Frame], request: Request, *, levels: int = 4) -> Fused:
    """Keep the locally largest complex coefficients in six directions and `levels` levels.

    J. J. Lewis, R. J. O'Callaghan, S. G. Nikolov, D. R. Bull and N. Canagarajah, "Pixel- and region-based
    image fusion with complex wavelets", Information Fusion 8(2), 2007.
    """
    levels = check_levels(levels)
    return fuse_wavelets(frames, request, lambda planes: analyse(planes, levels), synthesise, _BORDER // 2)


def reach(*, levels: int = 4) -> Reach:
    """The filters' length, and a few coefficients for the windows, at the coarsest level."""
    return Reach(12 << check_levels(levels), 1 << levels, levels=False)


def analyse(planes: Array, levels: int) -> list[Array]:
    """Return the four trees' low bands, and (C, 6, h, w) complex details from coarse to fine."""
    after = [_BORDER + -(size + 2 * _BORDER) % (1 << levels) for size in planes.shape[1:]]
    planes = np.pad(planes, [(0, 0), *((_BORDER, pad) for pad in after)], "symmetric")
    lows = [np.roll(planes, (-down, -along), (1, 2)) for down, along in _TREES]
    details = []
    for level in range(levels):
        steps = _each_tree(pywt.dwt2, lows, level)
        lows = [low for low, _ in steps]
        aa, ab, ba, bb = (np.stack(bands, axis=1) for _, bands in steps)
        bands = np.empty((len(aa), 6, *aa.shape[2:]), np.complex64)
        bands[:, :3].real, bands[:, :3].imag = aa - bb, ab + ba
        bands[:, 3:].real, bands[:, 3:].imag = aa + bb, ab - ba
        details.append(bands)
    return [np.stack(lows), *reversed(details)]


def synthesise(coefficients: list[Array]) -> Array:
    """Undo `analyse`. The result may be larger than the image, at the bottom and the right."""
    lows = list(coefficients[0])
    for level, bands in reversed(list(enumerate(reversed(coefficients[1:])))):
        one, other = bands[:, :3] / 2, bands[:, 3:] / 2
        reals = one.real + other.real, one.imag + other.imag, one.imag - other.imag, other.real - one.real
        inputs = [(low, tuple(real.swapaxes(0, 1))) for low, real in zip(lows, reals, strict=True)]
        lows = _each_tree(pywt.idwt2, inputs, level)
    images = [np.roll(low, tree, (1, 2)) for low, tree in zip(lows, _TREES, strict=True)]
    return np.mean(images, axis=0)[:, _BORDER:, _BORDER:]


def _each_tree(step: Callable[..., Step], inputs: Sequence[object], level: int) -> list[Step]:
    """Run one level of each tree's transform, or of its inverse, side by side."""
    wavelets = [tuple(_DEEPER[branch] for branch in tree) if level else _FIRST for tree in _TREES]

    def run(start: int, stop: int) -> list[Step]:
        return [step(inputs[tree], wavelets[tree], "periodization") for tree in range(start, stop)]

    return list(itertools.chain(*parallel(run, len(_TREES))))


METHOD = Method(dtcwt, reach)
