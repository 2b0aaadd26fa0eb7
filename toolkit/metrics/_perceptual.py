"""Metrics that model human vision."""

import functools
from math import inf, pi, sqrt

import numpy as np

from mfif.kernels.metrics.contrast import contrast_sum
from mfif.kernels.metrics.windows import blur, moments
from mfif.kernels.runtime.arrays import Array
from mfif.metrics._define import metric
from mfif.metrics._images import Images, shared, stretch
from mfif.metrics._spectral import filter_spectrum
from mfif.metrics._statistics import edge_strength
from mfif.metrics._tiles import gaussian, map_tiles, sum_tiles
from mfif.metrics.scoring import Score

_NOISE = {"viff": 0.005 * 255**2, "vif_sum": 2.0}


@shared
def _stretched(images: Images) -> Array:
    """Return the stack with each image spread over 0..255."""
    stack = images.stack.copy()
    for plane in stack:
        low, high = plane.min(), plane.max()
        if (low, high) != (0, 255):
            plane[:] = stretch(np.arange(256).clip(low, high), low, high).astype(np.uint8)[plane]
    return stack


def _mannos_sakrison(down: Array, across: Array) -> Array:
    scaled = 0.144 / 4 * np.sqrt(down**2 + across**2)  # The toolboxes have 0.144 for the usual 0.114.
    return 2.6 * (0.0192 + scaled) * np.exp(-(scaled**1.1))


def _difference_of_gaussians(down: Array, across: Array) -> Array:
    wide, narrow = (
        np.exp(-((down / r) ** 2)) * np.exp(-((across / r) ** 2)) for r in (15 * 15.387, 15 * 1.3456)
    )
    return wide - 0.7622 * narrow


def _block_sums(values: Array) -> Array:
    for axis in 2, 1:
        values = np.add.reduceat(values, np.arange(0, values.shape[axis], 16), axis)
    return values


@metric(
    "Chen and Varshney, Information Fusion 8(2), 2007",
    (0, inf),
    "ZL, YL, VIFB, MEFB",
    direction="lower",
    least_size=3,
)
def q_cv(images: Images) -> Score:
    """Visible squared difference from the sources, weighted by their edges. It depends on the image size.

    From 0 up. Lower is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.q_cv(a, a.T, np.maximum(a, a.T)), 2)
    1122.24
    """
    stack = _stretched(images)
    visible = filter_spectrum(np.subtract(stack[:2], stack[2], dtype=np.int16), _mannos_sakrison, band=900)
    errors = map_tiles(lambda tile: _block_sums(tile**2), visible) / 256
    weights = map_tiles(lambda tile: _block_sums(edge_strength(tile) ** 5), stack[:2], 3, "constant")
    return np.sum(weights * errors) / np.sum(weights)


@metric("Chen and Blum, Image and Vision Computing 27(10), 2009", (0, 1), "ZL, YL, VIFB, MEFB")
def q_cb(images: Images) -> Score:
    """Preservation of visible local contrast. It depends on the image size.

    From 0 to 1. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.q_cb(a, a.T, np.maximum(a, a.T)), 2)
    0.55
    """
    visible = filter_spectrum(_stretched(images), _difference_of_gaussians, band=1450)
    # The toolbox cuts these Gaussians off without scaling them back to a sum of 1.
    near, far = (
        np.exp(-0.5 * (np.arange(-15, 16) / sigma) ** 2) / (sqrt(2 * pi) * sigma) for sigma in (2, 4)
    )
    total = sum_tiles(lambda tile: contrast_sum(blur(tile, near), blur(tile, far)), visible, 31, "constant")
    return total / images.fused.size


def _information_sums(names: list[str], taps: Array, tile: Array) -> Array:
    """Return, for each name, the information that is passed on and that is there, for each source."""
    tiny = 1e-10
    local = moments(tile, taps, 0.0)
    variance, fused, covariance = np.where(local[3:5] < tiny, 0, local[3:5]), local[5], local[7:]
    gain = np.where((variance == 0) | (fused < tiny) | (covariance < 0), 0, covariance / (variance + tiny))
    signal, distortion = gain * gain * variance, np.maximum(fused - gain * covariance, tiny)
    sums = np.zeros((len(names), 2, 2))
    for out, name in zip(sums, names, strict=True):
        ratios = signal / (distortion + _NOISE[name]), variance / _NOISE[name]
        if name == "viff":  # Each window counts only the source with the smaller gain.
            out[:, 0] = [np.sum(np.log10(1 + np.where(gain[0] < gain[1], a, b)) + 1e-7) for a, b in ratios]
        else:
            out[:] = [np.log10(1 + x).sum(axis=(1, 2)) for x in ratios]
    return sums


def _reduce(taps: Array, tile: Array) -> Array:
    return blur(tile, taps)[:, ::2, ::2].copy()


@shared
def _visual_information(images: Images) -> dict[str, Array]:
    """Return `_information_sums` of the wanted metrics, as (scale, passed on or there, source)."""
    names = [name for name in _NOISE if name in images.wanted]
    stack, scales = images.stack, []
    for size in 17, 9, 5, 3:
        taps = gaussian(size, size / 5)
        if size < 17:
            stack = map_tiles(functools.partial(_reduce, taps), stack, size)
        scales.append(sum_tiles(functools.partial(_information_sums, names, taps), stack, size))
    return dict(zip(names, np.stack(scales, 1), strict=True))


@metric("Han, Cai, Cao and Xu, Information Fusion 14(2), 2013", (0, inf), "YL, MEFB", least_size=41)
def viff(images: Images) -> Score:
    """Visual information fidelity for fusion. Boosted contrast takes it above 1.

    From 0 up. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.viff(a, a.T, np.maximum(a, a.T)), 2)
    0.18
    """
    passed, there = _visual_information(images)["viff"][..., 0].T
    return np.average(passed / there, weights=[1, 0, 0.15, 1])


@metric("Sheikh and Bovik, IEEE Transactions on Image Processing 15(2), 2006", (0, inf), "LT", least_size=41)
def vif_sum(images: Images) -> Score:
    """Visual information fidelity of the fused image to each source, summed.

    From 0 up. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.vif_sum(a, a.T, np.maximum(a, a.T)), 2)
    0.57
    """
    passed, there = _visual_information(images)["vif_sum"].sum(0)
    return np.sum(passed / there)
