"""Metrics of how well gradients and wavelet details are preserved."""

from collections.abc import Callable
from math import inf, sqrt

import numpy as np

from mfif.kernels.metrics.gradients import artefact_sums, polar, q_abf_sums, q_g_sums, sobel
from mfif.kernels.metrics.haar import DECAY, haar_level
from mfif.kernels.runtime.arrays import Array
from mfif.metrics._define import metric
from mfif.metrics._images import Images, shared
from mfif.metrics._tiles import sum_tiles
from mfif.metrics.scoring import Score

XYDEAS = "Xydeas and Petrović, Electronics Letters 36(4), 2000"
PETROVIC = "Petrović and Xydeas, ICCV, 2005"
KUMAR = "Shreyamsha Kumar, Signal, Image and Video Processing 7(6), 2013"

_PRESERVATION: dict[str, Callable[[Array], tuple[float, float]]] = {
    "q_abf": lambda edges: q_abf_sums(edges, 1.0),
    "q_abf_vifb": lambda edges: q_abf_sums(edges, 255.0),
    "q_g": lambda edges: q_g_sums(edges, True),
    "q_g_yliu": lambda edges: q_g_sums(edges, False),
}


@shared
def _preservation(images: Images) -> dict[str, float]:
    """Score the wanted forms of edge preservation from one pass of gradients."""
    names = [name for name in _PRESERVATION if name in images.wanted]

    def sums(tile: Array) -> list[tuple[float, float]]:
        edges = polar(sobel(tile, 2.0))
        return [_PRESERVATION[name](edges) for name in names]

    kept, total = sum_tiles(sums, images.stack, 3, "constant").T
    return dict(zip(names, kept / total, strict=True))


@shared
def _budget(images: Images) -> dict[str, float]:
    """Split the sources' edges into what is kept, what is lost and what has become an artefact."""
    sums = sum_tiles(lambda tile: artefact_sums(polar(sobel(tile, 2.0))), images.stack, 3, "reflect")
    return dict(zip(("kept", "lost", "added", "added in 2005"), sums[1:] / sums[0], strict=True))


@metric(
    XYDEAS,
    (0, 1),
    "LT",
    {"vifb": {"toolbox": "VIFB, MEFB"}, "kumar": {"paper": KUMAR, "reads": "pair"}},
    reads="stack",
    least_size=3,
)
def q_abf(images: Images, variant: str = "") -> Score:
    """Edge preservation, weighted by edge strength. "kumar" adds up to 1 with `l_abf` and `n_abf`.

    From 0 to 1. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.q_abf(a, a.T, np.maximum(a, a.T)), 2)
    0.53
    """
    if variant == "kumar":
        return _budget(images)["kept"]
    return _preservation(images)["q_abf_vifb" if variant else "q_abf"]


@metric(XYDEAS, (0, 1), "ZL", {"yliu": {"toolbox": "YL"}}, least_size=3)
def q_g(images: Images, variant: str = "") -> Score:
    """Edge preservation, with every pixel weighing the same. "yliu" weighs by strength, like the paper.

    From 0 to 1. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.q_g(a, a.T, np.maximum(a, a.T)), 2)
    0.59
    """
    return _preservation(images)["q_g_yliu" if variant else "q_g"]


@metric(
    KUMAR, (0, 1), "LT", {"petrovic": {"paper": PETROVIC, "range": (0, 2)}}, direction="lower", least_size=3
)
def n_abf(images: Images, variant: str = "") -> Score:
    """Fusion artefacts: what is not preserved, where the fused image has a stronger edge than any source.

    From 0 to 1. Lower is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.n_abf(a, a.T, np.maximum(a, a.T)), 2)
    0.0
    """
    return _budget(images)["added in 2005" if variant else "added"]


@metric(PETROVIC, (0, 1), "LT", direction="lower", least_size=3)
def l_abf(images: Images) -> Score:
    """Fusion loss: what is not preserved, where a source has an edge as strong as the fused image.

    From 0 to 1. Lower is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.l_abf(a, a.T, np.maximum(a, a.T)), 2)
    0.45
    """
    return _budget(images)["lost"]


@metric("Wang and Liu, ICSP, 2008", (0, 3), "ZL", least_size=4)
def q_m(images: Images) -> Score:
    """Preservation of details over two levels of the Haar transform.

    From 0 to 3. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.q_m(a, a.T, np.maximum(a, a.T)), 2)
    0.84
    """

    def sums(tile: Array) -> list[list[float]]:
        half, *fine = haar_level(tile, DECAY)
        _, *coarse = haar_level(half, DECAY)
        return [fine, coarse]

    kept, total = sum_tiles(sums, images.stack).T
    return np.prod((kept / total) ** [2 / 3, 1 / 3])


@metric(
    "Zheng, Essock, Hansen and Haun, Information Fusion 8(2), 2007",
    (-1, inf),
    "ZL",
    direction="nearest zero",
    least_size=2,
)
def q_sf(images: Images) -> Score:
    """Error in spatial frequency: below 0 where detail is lost, above 0 where it is sharpened or noisy.

    From -1 up. Nearest zero is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.q_sf(a, a.T, np.maximum(a, a.T)), 2)
    -0.41
    """

    def energies(tile: Array) -> tuple[float, float]:
        a, b, fused = tile**2
        return fused.sum(), np.maximum(a, b).sum()

    x = images.stack
    directions = [
        (1, x[:, :, 1:], x[:, :, :-1]),
        (1, x[:, 1:], x[:, :-1]),
        (sqrt(0.5), x[:, 1:, 1:], x[:, :-1, :-1]),
        (sqrt(0.5), x[:, 1:, :-1], x[:, :-1, 1:]),
    ]
    sums = [weight * sum_tiles(energies, np.subtract(p, q, dtype=np.int16)) for weight, p, q in directions]
    fused, best = np.sum(sums, 0)
    return np.sqrt(fused / best) - 1
