"""Metrics against a ground truth, from scikit-image."""

from collections.abc import Sequence
from math import inf

import numpy as np
from numpy.typing import ArrayLike

from mfif.kernels.runtime.arrays import Array
from mfif.metrics._images import Images
from mfif.metrics._structure import WANG
from mfif.metrics._tiles import sum_tiles
from mfif.metrics.levels import Colour
from mfif.metrics.scoring import METRICS, Metric, score


def psnr(
    truth: ArrayLike, fused: ArrayLike, *, colour: Colour = "grey", data_range: float | None = None
) -> float:
    """Peak signal-to-noise ratio against the ground truth, on the levels 0..255.

    Parameters
    ----------
    truth, fused : array, (H, W) or (H, W, C)
    colour : {"grey", "channels"}
        Convert RGB to 8-bit grey, or average the squared error over the channels: the usual RGB PSNR.
    data_range : float, optional
        The value of white in the images that are not uint8. Floats within 0..1 need none.

    Returns
    -------
    float
        Decibels; higher is better. Infinite for equal images.

    Examples
    --------
    >>> import numpy as np
    >>> from mfif.metrics import psnr
    >>> round(psnr(np.zeros((8, 8)), np.full((8, 8), 0.2)), 2)
    13.98
    """
    return score([], ("fused", fused), ["psnr"], ("truth", truth), colour, data_range)["psnr"]


def ssim(
    truth: ArrayLike, fused: ArrayLike, *, colour: Colour = "grey", data_range: float | None = None
) -> float:
    """Structural similarity to the ground truth, under the paper's 11×11 Gaussian window.

    The parameters are those of `psnr`.

    Returns
    -------
    float
        From −1 to 1; higher is better.

    References
    ----------
    Wang, Bovik, Sheikh and Simoncelli, IEEE Transactions on Image Processing 13(4), 2004.

    Examples
    --------
    >>> import numpy as np
    >>> from mfif.metrics import ssim
    >>> ssim(np.eye(16), np.eye(16))
    1.0
    """
    return score([], ("fused", fused), ["ssim"], ("truth", truth), colour, data_range)["ssim"]


def _psnr(images: Images) -> float:
    from skimage.metrics import peak_signal_noise_ratio

    return peak_signal_noise_ratio(images.truth, images.fused, data_range=255)


def _pool_errors(decibels: Sequence[float]) -> float:
    return -10 * np.log10(np.mean(10 ** (np.array(decibels) / -10)))


def _ssim(images: Images) -> float:
    from skimage.metrics import structural_similarity

    def sums(tile: Array) -> tuple[float, int]:
        mean = structural_similarity(
            *tile, data_range=255, gaussian_weights=True, use_sample_covariance=False
        )
        count = tile[0, 10:, 10:].size
        return mean * count, count

    total, count = sum_tiles(sums, np.array([images.truth, images.fused]), 11)
    return total / count


for _function, _metric in (
    (
        psnr,
        Metric(
            "psnr",
            "A textbook statistic",
            (0, inf),
            "scikit-image",
            _psnr,
            reads="truth",
            average=_pool_errors,
        ),
    ),
    (ssim, Metric("ssim", WANG, (-1, 1), "scikit-image", _ssim, reads="truth", least_size=11)),
):
    METRICS[_metric.name] = _metric
    vars(_function).update(direction=_metric.direction, range=_metric.range, paper=_metric.paper)
