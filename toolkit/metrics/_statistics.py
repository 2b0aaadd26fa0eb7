"""Statistics of the fused image alone. Noise raises all of them."""

from math import inf

import numpy as np

from mfif.kernels.metrics.gradients import sobel
from mfif.kernels.runtime.arrays import Array
from mfif.metrics._define import metric
from mfif.metrics._images import Images
from mfif.metrics._information import FUSED, LEVELS, entropy, histogram
from mfif.metrics._tiles import sum_tiles
from mfif.metrics.scoring import Score


def _squared_steps(tile: Array) -> Array:
    """Return the squared steps to the right and downwards, added, from a tile with a margin of 1."""
    centre = tile[0, 1:-1, 1:-1]
    return (tile[0, 1:-1, 2:] - centre) ** 2 + (tile[0, 2:, 1:-1] - centre) ** 2


def edge_strength(tile: Array, centre: float = 2.0) -> Array:
    """Return the length of the Sobel gradient, or with a `centre` of 1 that of Prewitt's."""
    across, down = sobel(tile, centre) ** 2
    return np.sqrt(across + down)


@metric(
    "Roberts, van Aardt and Ahmed, Journal of Applied Remote Sensing 2, 2008", (0, 8), "VIFB", reads="stack"
)
def en(images: Images) -> Score:
    """Entropy of the fused image, in bits.

    From 0 to 8. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.en(a, a.T, np.maximum(a, a.T)), 2)
    7.44
    """
    return entropy(histogram(images, FUSED))


@metric(
    "A textbook statistic",
    (0, 127.5),
    "VIFB",
    {"yliu": {"toolbox": "YL", "range": (0, inf), "least_size": 2}},
    reads="stack",
)
def sd(images: Images, variant: str = "") -> Score:
    """Standard deviation of the fused image; for "yliu", the mean of those of its columns.

    From 0 to 127.5. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.sd(a, a.T, np.maximum(a, a.T)), 2)
    55.19
    """
    if variant:
        return images.fused.std(axis=0, ddof=1).mean()
    shares = histogram(images, FUSED)
    return float(np.sqrt(shares @ (LEVELS - shares @ LEVELS) ** 2))


@metric(
    "Eskicioglu and Fisher, IEEE Transactions on Communications 43(12), 1995", (0, inf), "VIFB", reads="stack"
)
def sf(images: Images) -> Score:
    """Spatial frequency: the root mean square of the steps between neighbours in the fused image.

    From 0 up. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.sf(a, a.T, np.maximum(a, a.T)), 2)
    17.95
    """
    total = sum_tiles(lambda tile: _squared_steps(tile).sum(), images.stack[-1:], 3, "edge")
    return np.sqrt(total / images.fused.size)


@metric(
    "Cui et al., Optics Communications 341, 2015",
    (0, inf),
    "VIFB",
    {"yliu": {"toolbox": "YL"}},
    reads="stack",
    least_size=2,
)
def ag(images: Images, variant: str = "") -> Score:
    """Average gradient of the fused image, by central differences, or for "yliu" by forward ones.

    From 0 up. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.ag(a, a.T, np.maximum(a, a.T)), 2)
    7.7
    """
    height, width = images.fused.shape
    if variant:
        total = sum_tiles(lambda tile: np.sqrt(_squared_steps(tile) / 2).sum(), images.stack[-1:], 3, "edge")
        return total / (height * width)

    def lengths(tile: Array) -> float:
        across, down = tile[0, 1:-1, 2:] - tile[0, 1:-1, :-2], tile[0, 2:, 1:-1] - tile[0, :-2, 1:-1]
        return np.sqrt((across**2 + down**2) / 8).sum()

    # An odd reflection turns the central difference into the one-sided one on the border.
    padded = np.pad(images.fused.astype(np.int16), 1, "reflect", reflect_type="odd")
    return sum_tiles(lengths, padded[None], 3) / ((height - 1) * (width - 1))


@metric("Rajalingam and Priya, IJESI, 2018", (0, inf), "VIFB", reads="stack")
def ei(images: Images) -> Score:
    """Edge intensity: the mean Sobel strength of the fused image.

    From 0 up. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.ei(a, a.T, np.maximum(a, a.T)), 2)
    74.92
    """
    return sum_tiles(lambda tile: edge_strength(tile).sum(), images.stack[-1:], 3, "edge") / images.fused.size
