"""Gastal and Oliveira's domain transform."""

import math
from typing import Literal

from numpy.typing import ArrayLike

from mfif.core.arrays import SameKind, positive, whole
from mfif.filters._inputs import prepare
from mfif.filters._recursive import recursive
from mfif.filters.tiles import tileable
from mfif.kernels.domain_transform.convolution import convolve


@tileable(lambda sigma_s, **_: 4 * sigma_s)
def domain_transform(
    image: ArrayLike,
    sigma_s: float,
    sigma_r: float,
    *,
    guide: ArrayLike | None = None,
    iterations: int = 3,
    mode: Literal["recursive", "normalised", "interpolated"] = "recursive",
    channel_axis: int | None = -1,
    device: str | None = None,
) -> SameKind:
    """Smooth an image along rows and columns, in a domain that stretches at edges.

    Parameters
    ----------
    image : (H, W) or (H, W, C) array
        The image to smooth.
    sigma_s : float
        The reach in pixels.
    sigma_r : float
        The size of the edges to keep: within 0..1 for an integer guide, in its own values for floats.
    guide : (H, W) or (H, W, G) array, optional
        The image whose edges are kept; by default `image`.
    iterations : int
        Passes over rows and columns. Fewer than three leave visible stripes.
    mode : {"recursive", "normalised", "interpolated"}
        The filter that runs in the transformed domain: an exponential decay, the mean of the samples in a
        box, or the mean over a box of the line drawn through them. Only the first has a CUDA path.
    channel_axis : int
        The axis of the channels in 3-D input.
    device : {None, "cpu", "cuda"}
        Where to compute; by default where `image` lives.

    Returns
    -------
    array
        Of the kind, shape and dtype of `image`.

    References
    ----------
    .. [1] Gastal and Oliveira, "Domain Transform for Edge-Aware Image and Video Processing", SIGGRAPH, 2011.

    Examples
    --------
    >>> import mfif, skimage.data
    >>> mfif.filters.domain_transform(skimage.data.astronaut(), 30, 0.4).shape
    (512, 512, 3)
    """
    if mode == "recursive":
        inputs = prepare("domain_transform", image, guide, channel_axis, device, cuda=True)
        return recursive(inputs, sigma_s, sigma_r, iterations, wang=False, unit=inputs.white)
    if mode not in ("normalised", "normalized", "interpolated"):
        raise ValueError(f"mode is {mode!r}; pass 'recursive', 'normalised' or 'interpolated'")
    sigma_s, sigma_r = positive(sigma_s, "sigma_s"), positive(sigma_r, "sigma_r")
    iterations = whole(iterations, "iterations")
    inputs = prepare(f"domain_transform in {mode} mode", image, guide, channel_axis, device)
    # A box of radius √3·σ has variance σ². Each σ is half the last, and their squares add up to σs².
    radii = (1.5 * sigma_s * 0.5**k / math.sqrt(1 - 0.25**iterations) for k in range(iterations))
    ratio = sigma_s / (sigma_r * inputs.white)
    return inputs.result(convolve(inputs.image, inputs.guide, ratio, radii, mode == "interpolated"))
