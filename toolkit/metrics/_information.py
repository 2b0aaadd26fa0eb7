"""Metrics of the joint histograms."""

from math import inf, log

import numpy as np

from mfif.kernels.metrics.levels import count_pairs
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.threads import parallel
from mfif.metrics._define import metric
from mfif.metrics._images import Images, shared, stretch
from mfif.metrics.scoring import Score

A, B, FUSED = 0, 1, -1
LEVELS = np.arange(256)


@shared
def _counts(images: Images, x: int, y: int) -> Array:
    """Return the joint histogram of two images of the stack."""

    def count(start: int, stop: int) -> Array:
        counts = np.zeros((256, 256), np.int64)
        count_pairs(images.stack[x, start:stop].ravel(), images.stack[y, start:stop].ravel(), counts)
        return counts

    first, *others = parallel(count, len(images.fused), cost=images.fused.shape[1] / 4)
    return sum(others, first)


def histogram(images: Images, x: int) -> Array:
    """Return the share of each level in one image of the stack."""
    counts = _counts(images, A, FUSED).sum(0) if x == FUSED else _counts(images, x, FUSED).sum(1)
    return counts / images.fused.size


def entropy(shares: Array) -> float:
    """Return the entropy of a distribution, in bits."""
    shares = shares[shares > 0]
    return 0.0 - np.sum(shares * np.log2(shares))


@shared
def _information(images: Images, x: int, y: int) -> tuple[float, float]:
    """Return I(X, Y) and H(X) + H(Y). The toolboxes' stretch only renames levels, so it changes neither."""
    counts = _counts(images, x, y)
    apart = entropy(histogram(images, x)) + entropy(histogram(images, y))
    return apart - entropy(counts[counts > 0] / images.fused.size), apart


def _with_fused(images: Images) -> list[tuple[float, float]]:
    return [_information(images, x, FUSED) for x in range(len(images.stack) - 1)]


@metric(
    "Qu, Zhang and Yan, Electronics Letters 38(7), 2002",
    (0, 16),
    "ZL",
    {"vifb": {"toolbox": "VIFB", "range": (0, 16 * log(2))}},
    reads="stack",
)
def mi(images: Images, variant: str = "") -> Score:
    """Mutual information of each source with the fused image, summed; in bits, or for "vifb" in nats.

    From 0 to 16. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.mi(a, a.T, np.maximum(a, a.T)), 2)
    9.5
    """
    return sum(mutual for mutual, _ in _with_fused(images)) * (log(2) if variant else 1)


@metric("Hossny, Nahavandi and Creighton, Electronics Letters 44(18), 2008", (0, 2), "ZL", reads="stack")
def q_mi(images: Images) -> Score:
    """Normalised mutual information of each source with the fused image, summed.

    From 0 to 2. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.q_mi(a, a.T, np.maximum(a, a.T)), 2)
    1.29
    """
    return sum(2 * mutual / apart for mutual, apart in _with_fused(images))


@metric(
    "Bulanon, Burks and Alchanatis, Biosystems Engineering 103(1), 2009",
    (-inf, inf),
    "VIFB",
    direction="lower",
)
def ce(images: Images) -> Score:
    """Cross entropy: the mean divergence of the sources' histograms from that of the fused image.

    Lower is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.ce(a, a.T, np.maximum(a, a.T)), 2)
    0.33
    """
    sources, fused = np.array([histogram(images, A), histogram(images, B)]), histogram(images, FUSED)
    return np.sum(sources * np.log2(sources / fused), where=sources * fused > 0) / 2


def _tsallis(images: Images, x: int, y: int, order: float) -> float:
    joint = np.zeros((256, 256))
    used = [np.flatnonzero(histogram(images, z)) for z in (x, y)]
    stretched = [stretch(levels, levels[0], levels[-1]).astype(np.intp) for levels in used]
    joint[np.ix_(*stretched)] = _counts(images, x, y)[np.ix_(*used)] / images.fused.size
    crossed = np.outer(joint.sum(0), joint.sum(1))  # The toolbox swaps the marginals.
    both = joint * crossed > 0
    return (1 - np.sum(joint[both] ** order * crossed[both] ** (1 - order))) / (1 - order)


@metric(
    "Nava, Cristóbal and Escalante-Ramírez, SPIE Newsroom, 2007",
    (-inf, inf),
    "ZL",
    {
        "cvejic": {
            "toolbox": "ZL, YL, MEFB",
            "paper": "Cvejic, Canagarajah and Bull, Electronics Letters 42(11), 2006",
        }
    },
)
def q_te(images: Images, variant: str = "") -> Score:
    """Tsallis mutual information; normalised, or for "cvejic" not.

    Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.q_te(a, a.T, np.maximum(a, a.T)), 2)
    0.54
    """
    order = 1.85 if variant else 0.43137
    total = _tsallis(images, A, FUSED, order) + _tsallis(images, B, FUSED, order)
    if variant:
        return total
    entropies = sum(entropy(histogram(images, x)) ** order for x in (A, B))
    return total / (entropies + _tsallis(images, A, B, order))


@metric("Wang, Shen and Jin, in Image Fusion: Algorithms and Applications, 2008", (0.8018, 1), "ZL")
def q_ncie(images: Images) -> Score:
    """Nonlinear correlation information entropy.

    From 0.8018 to 1. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.q_ncie(a, a.T, np.maximum(a, a.T)), 2)
    0.85
    """
    ab, af, bf = (_information(images, *pair)[0] / 8 for pair in ((A, B), (A, FUSED), (B, FUSED)))
    return 1 - entropy(np.linalg.eigvalsh([[1, ab, af], [ab, 1, bf], [af, bf, 1]]) / 3) / 8


@shared
def _covariance(images: Images, x: int, y: int) -> int:
    """Return the covariance times the squared number of pixels, exactly, so that 0/0 is seen as such."""
    counts = _counts(images, x, y) if x != y else np.diag(np.rint(histogram(images, x) * images.fused.size))
    counts = counts.astype(np.int64)
    products, sum_x, sum_y = LEVELS @ counts @ LEVELS, LEVELS @ counts.sum(1), LEVELS @ counts.sum(0)
    return images.fused.size * int(products) - int(sum_x) * int(sum_y)


@metric(
    "Aslantas and Bendes, AEU International Journal of Electronics and Communications 69(12), 2015",
    (-2, 2),
    "LT",
)
def scd(images: Images) -> Score:
    """Sum of the correlations of differences: of F − B with A, and of F − A with B.

    From -2 to 2. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.scd(a, a.T, np.maximum(a, a.T)), 2)
    1.37
    """
    total = 0.0
    for x, y in (A, B), (B, A):
        difference = (
            _covariance(images, FUSED, FUSED) - 2 * _covariance(images, y, FUSED) + _covariance(images, y, y)
        )
        shared_part = _covariance(images, x, FUSED) - _covariance(images, A, B)
        total += float(shared_part) / np.sqrt(float(difference * _covariance(images, x, x)))
    return total
