"""The filter inside Y-Net's edge-aware layers."""

import math

import numpy as np
from numpy.typing import ArrayLike

from mfif.core.arrays import SameKind, check_values
from mfif.filters._inputs import Filter, Settings, prepare
from mfif.filters._recursive import recursive
from mfif.filters.tiles import tileable
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.backend import CPU


def _from_whole(shape: tuple[int, ...], settings: Settings) -> tuple[Settings, Filter | None]:
    """Give all tiles the default sigmas of the whole image."""
    sigma_s = settings["sigma_s"] or default_sigma_s(shape)
    return settings | {"sigma_s": sigma_s}, _filter if settings["sigma_r"] is None else None


@tileable(lambda sigma_s, **_: 4 * sigma_s, _from_whole)
def edge_aware(
    image: ArrayLike,
    sigma_s: float | None = None,
    sigma_r: float | None = None,
    *,
    guide: ArrayLike | None = None,
    iterations: int = 3,
    channel_axis: int | None = -1,
    device: str | None = None,
) -> SameKind:
    """Smooth an image with Y-Net's edge-aware filter, which stops at slopes and at bends.

    Parameters
    ----------
    image : (H, W) or (H, W, C) array
        The image to smooth.
    sigma_s : float, optional
        The reach in pixels. By default ``sqrt(H * W) / 32``, and at least 2.
    sigma_r : float, optional
        The size of the edges to keep. By default the guide is divided by its range, and this is a fifth of
        the sum of its channels' standard deviations, so the result does not depend on the value scale.
        Both are measured on an even grid of at most 128×128 pixels.
    guide : (H, W) or (H, W, G) array, optional
        The image whose edges are kept; by default `image`.
    iterations : int
        Passes over rows and columns. Fewer than three leave visible stripes.
    channel_axis : int
        The axis of the channels in 3-D input.
    device : {None, "cpu", "cuda"}
        Where to compute; by default where `image` lives.

    Returns
    -------
    array
        Of the kind, shape and dtype of `image`.

    Notes
    -----
    The distance between neighbours is equation 17 of [1]_ as printed. Its second difference looks
    forward only, so mirroring an image changes the result near edges.

    References
    ----------
    .. [1] Wang et al., "When Multi-Focus Image Fusion Networks Meet Traditional Edge-Preservation
           Technology", IJCV, 2023.

    Examples
    --------
    >>> import mfif, skimage.data
    >>> mfif.filters.edge_aware(skimage.data.astronaut()).shape
    (512, 512, 3)
    """
    return _filter(None, image, sigma_s, sigma_r, guide, iterations, channel_axis, device)


def _filter(
    sample: Array | None,
    image: ArrayLike,
    sigma_s: float | None,
    sigma_r: float | None,
    guide: ArrayLike | None = None,
    iterations: int = 3,
    channel_axis: int | None = -1,
    device: str | None = None,
) -> SameKind:
    """Do `edge_aware`. If `image` is a tile, `sample` holds the whole guide's pixels on `sample_grid`."""
    inputs = prepare("edge_aware", image, guide, channel_axis, device, cuda=True)
    unit = inputs.white
    if sigma_s is None:
        sigma_s = default_sigma_s(inputs.image.shape)
    if sigma_r is None:
        sample = inputs.backend.sample(inputs.guide) if sample is None else sample
        check_values(CPU.put_image(sample, 2), "image" if guide is None else "guide", CPU)
        sigma_r, unit = default_sigma_r(sample)
    return recursive(inputs, sigma_s, sigma_r, iterations, wang=True, unit=unit)


def default_sigma_s(shape: tuple[int, ...]) -> float:
    """Return the reach for an image of shape (H, W, ...)."""
    return max(math.sqrt(shape[0] * shape[1]) / 32, 2.0)


def default_sigma_r(sample: Array) -> tuple[float, float]:
    """Return σr and the value that it calls 1, given a guide's pixels on `backend.sample_grid`."""
    values = np.ascontiguousarray(sample.reshape(-1, sample.shape[-1]).T, np.float64)
    unit = float(np.ptp(values)) or 1.0
    return max(float(values.std(axis=1).sum()) / unit / 5, 1e-3), unit
