"""Metrics built on structural similarity."""

from typing import NamedTuple

import numpy as np

from mfif.kernels.metrics.similarity import similarity_sums
from mfif.kernels.metrics.windows import moments
from mfif.kernels.runtime.arrays import Array
from mfif.metrics._define import Changes, metric
from mfif.metrics._images import Images, shared
from mfif.metrics._statistics import edge_strength
from mfif.metrics._tiles import gaussian, map_tiles, sum_tiles
from mfif.metrics.scoring import Score

PIELLA = "Piella and Heijmans, ICIP, 2003"
WANG = "Wang, Bovik, Sheikh and Simoncelli, IEEE Transactions on Image Processing 13(4), 2004"

# A flat window has no variance, but rounding leaves about 1e-15 of its squared mean. One level of difference
# in a window's far corner gives at least 1e-11.
FLAT = 1e-13


class _Window(NamedTuple):
    """The taps of a separable window, and the constants of SSIM."""

    taps: tuple[float, ...]
    c1: float
    c2: float


_WANG = _Window(tuple(gaussian(11, 1.5)), 2.55**2, 7.65**2)
_YANG = _Window(tuple(gaussian(7, 1.5)), 2e-16, 2e-16)
_PIELLA = _Window((1 / 8,) * 8, 255e-6**2, 255e-6**2)
_CVEJIC = _Window((1 / 8,) * 8, 2e-16, 2e-16)
_YLIU: dict[str, Changes] = {"yliu": {"toolbox": "YL", "least_size": 8}}


@shared
def _means(images: Images, window: _Window, edges: bool = False) -> dict[str, float]:
    """Score every mix of SSIM maps under one window, on the images or on their edges."""
    taps, stack = np.array(window.taps), images.stack
    if edges:
        stack = map_tiles(lambda tile: edge_strength(tile, 1.0), stack, 3, "constant")
    sums = sum_tiles(lambda tile: similarity_sums(moments(tile, taps, FLAT), *window[1:]), stack, len(taps))
    keys = "plain", "piella", "weighted", "weights", "cvejic", "clipped", "yang"
    means = dict(zip(keys, sums[1:] / sums[0], strict=True))
    means["weighted"] /= means.pop("weights")
    return means


@metric(PIELLA, (-1, 1), "ZL", _YLIU, least_size=11)
def q_s(images: Images, variant: str = "") -> Score:
    """Similarity to the locally more salient source. "yliu" has the paper's 8×8 window.

    From -1 to 1. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.q_s(a, a.T, np.maximum(a, a.T)), 2)
    0.68
    """
    return _means(images, _PIELLA if variant else _WANG)["piella"]


@metric(PIELLA, (-1, 1), "ZL", {**_YLIU, "edge": {"toolbox": "MEFB"}}, least_size=11)
def q_w(images: Images, variant: str = "") -> Score:
    """`q_s` with salient windows weighing more. "edge" scores the edge images instead.

    From -1 to 1. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.q_w(a, a.T, np.maximum(a, a.T)), 2)
    0.56
    """
    if variant == "edge":
        return _means(images, _WANG, True)["weighted"]
    return _means(images, _PIELLA if variant else _WANG)["weighted"]


@metric(PIELLA, (-1, 1), "ZL", _YLIU, least_size=11)
def q_e(images: Images, variant: str = "") -> Score:
    """`q_w` of the images times `q_w` of their edges.

    From -1 to 1. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.q_e(a, a.T, np.maximum(a, a.T)), 2)
    0.21
    """
    window = _PIELLA if variant else _WANG
    return _means(images, window)["weighted"] * _means(images, window, True)["weighted"]


@metric(
    "Cvejic, Łoza, Bull and Canagarajah, International Journal of Signal Processing 2(3), 2005",
    (-1, 1),
    "ZL",
    _YLIU,
    least_size=7,
)
def q_c(images: Images, variant: str = "") -> Score:
    """Similarity to the source that locally covaries more with the fused image. "yliu" follows the paper.

    From -1 to 1. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.q_c(a, a.T, np.maximum(a, a.T)), 2)
    0.66
    """
    return _means(images, _CVEJIC)["clipped"] if variant else _means(images, _YANG)["cvejic"]


@metric("Yang, Zhang, Wang and Liu, Information Fusion 9(2), 2008", (-1, 1), "YL", least_size=7)
def q_y(images: Images) -> Score:
    """Similarity to both sources where they agree, and to the closer one where they do not.

    From -1 to 1. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.q_y(a, a.T, np.maximum(a, a.T)), 2)
    0.93
    """
    return _means(images, _YANG)["yang"]


@metric(WANG, (-2, 2), "VIFB", least_size=11)
def ssim_sum(images: Images) -> Score:
    """SSIM of each source with the fused image, summed.

    From -2 to 2. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.ssim_sum(a, a.T, np.maximum(a, a.T)), 2)
    1.13
    """
    return _means(images, _WANG)["plain"]


def _desired_similarity(tile: Array) -> float:
    """Sum the similarity of fused patches to the desired ones, which are linear in the sources' patches."""
    eps = np.finfo(np.float64).eps
    aa, bb, ab = moments(tile[:2], np.full(11, 1 / 11), FLAT)[2:] * 121
    norms = np.sqrt([aa, bb])
    consistency = (np.sqrt(np.maximum(aa + bb + 2 * ab, 0)) + eps) / (norms.sum(0) + eps)
    power = np.minimum(np.tan(np.pi / 2 * np.minimum(consistency, 1 - eps)), 10)
    contrasts = norms + 0.001
    u, v = ((contrasts / 11) ** power + eps) / contrasts
    apart = u * u * aa + v * v * bb
    square = apart + 2 * u * v * ab
    gain = np.where(square > FLAT * apart, contrasts.max(0) / np.sqrt(square), 0)
    u, v = u * gain, v * gain

    aa, bb, ff, ab, af, bf = moments(tile, np.array(_WANG.taps), FLAT)[3:]
    return np.sum(
        (2 * (u * af + v * bf) + _WANG.c2) / (u * u * aa + v * v * bb + 2 * u * v * ab + ff + _WANG.c2)
    )


def _halve(tile: Array) -> Array:
    if tile.shape[1] % 2 or tile.shape[2] % 2:
        tile = np.pad(tile, ((0, 0), (0, tile.shape[1] % 2), (0, tile.shape[2] % 2)), "edge")
    rows = tile[:, ::2] + tile[:, 1::2]
    return (rows[..., ::2] + rows[..., 1::2]) / 4


@metric(
    "Ma, Zeng and Wang, IEEE Transactions on Image Processing 24(11), 2015",
    (-1, 1),
    "LT, MEFB",
    least_size=44,
)
def mef_ssim(images: Images) -> Score:
    """Similarity, over three scales, to patches with the sources' best contrast and structure.

    From -1 to 1. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.mef_ssim(a, a.T, np.maximum(a, a.T)), 2)
    0.85
    """
    stack, product = images.stack, 1.0
    for scale, exponent in enumerate((0.0448, 0.2856, 0.3001)):
        if scale:
            stack = map_tiles(_halve, stack)
        mean = sum_tiles(_desired_similarity, stack, 11) / ((stack.shape[1] - 10) * (stack.shape[2] - 10))
        product *= mean ** (exponent / 0.6305)
    return product
