"""Feature mutual information."""

import numpy as np

from mfif.kernels.metrics.features import feature_information
from mfif.kernels.metrics.gradients import sobel
from mfif.kernels.runtime.arrays import Array
from mfif.metrics._define import metric
from mfif.metrics._images import Images
from mfif.metrics._tiles import map_tiles, sum_tiles
from mfif.metrics.scoring import Score


def _edges(plane: Array) -> Array:
    """Find thinned Sobel edges, as MATLAB's `edge` does."""
    across, down = map_tiles(
        lambda tile: sobel(tile, 2.0)[:, 0].astype(np.int32) ** 2, plane[None], 3, "edge"
    )
    energy = across + down
    around = np.pad(energy, 1, constant_values=-1)
    peak_across = (across >= down) & (energy >= around[1:-1, :-2]) & (energy > around[1:-1, 2:])
    peak_down = (down >= across) & (energy >= around[:-2, 1:-1]) & (energy > around[2:, 1:-1])
    return (energy > int(4 * energy.mean())) & (peak_across | peak_down)


def _meyer_bands(plane: Array) -> Array:
    """Return one level of the discrete Meyer transform as a mosaic, stretched to 0..1."""
    import pywt

    low, (horizontal, vertical, diagonal) = pywt.dwt2(plane.astype(np.float64), "dmey")
    mosaic = np.block([[low, horizontal], [vertical, diagonal]])
    return (mosaic - mosaic.min()) / (np.ptp(mosaic) or 1)


def _features(stack: Array, variant: str) -> Array:
    if variant == "pixel":
        return stack
    if variant == "gradient":
        return np.gradient(stack.astype(np.float32), axis=2)
    if variant == "dct":
        from scipy.fft import dctn

        return dctn(stack.astype(np.float64), axes=(1, 2), norm="ortho", overwrite_x=True)
    if variant == "wavelet":
        return np.array([_meyer_bands(plane) for plane in stack])
    return np.array([_edges(plane) for plane in stack])


@metric(
    "Haghighat and Razian, AICT, 2014",
    (0, 1),
    "YL, MEFB, LT",
    {feature: {"toolbox": "YL"} for feature in ("pixel", "gradient", "dct", "wavelet")},
    least_size=3,
)
def fmi(images: Images, variant: str = "") -> Score:
    """Feature mutual information in 3×3 windows; of edge maps, or of the feature that the variant names.

    From 0 to 1. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.fmi(a, a.T, np.maximum(a, a.T)), 2)
    0.82
    """
    features = _features(images.stack, variant)
    return sum_tiles(feature_information, features, 3) / (2 * features[0, 2:, 2:].size)
