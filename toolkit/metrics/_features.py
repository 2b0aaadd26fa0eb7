"""Feature mutual information."""

import numpy as np

from mfif.kernels.metrics.features import feature_information
from mfif.kernels.metrics.gradients import sobel
from mfif.kernels.runtime.jit import Array
from mfif.metrics._define import metric
from mfif.metrics._images import Images
from mfif.metrics._tiles import map_tiles, sum_tiles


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


def _features(stack: Array, variant: str) -> Array:
    if variant == "pixel":
        return stack
    if variant == "gradient":
        return np.gradient(stack.astype(np.float32), axis=2)
    if variant == "dct":
        from scipy.fft import dctn

        return dctn(stack.astype(np.float64), axes=(1, 2), norm="ortho", overwrite_x=True)
    return np.array([_edges(plane) for plane in stack])


@metric(
    "Haghighat and Razian, AICT, 2014",
    (0, 1),
    "YL, MEFB, LT",
    {feature: {"toolbox": "YL"} for feature in ("pixel", "gradient", "dct")},
    least_size=3,
)
def fmi(images: Images, variant: str = "") -> float:
    """Feature mutual information in 3×3 windows; of edge maps, or of the feature that the variant names."""
    height, width = images.fused.shape
    return sum_tiles(feature_information, _features(images.stack, variant), 3) / (
        2 * (height - 2) * (width - 2)
    )
