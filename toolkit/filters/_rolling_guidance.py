"""Zhang, Shen, Xu and Jia's rolling guidance filter."""

import math

import numpy as np
from numpy.typing import ArrayLike

from mfif.core.arrays import SameKind, positive, white, whole
from mfif.filters._bilateral import disc_radius
from mfif.filters._inputs import prepare
from mfif.filters.tiles import tileable
from mfif.kernels.filters.bilateral import bilateral


@tileable(lambda sigma_s, radius, iterations, **_: iterations * disc_radius(radius, sigma_s))
def rolling_guidance(
    image: ArrayLike,
    sigma_s: float,
    sigma_r: float,
    *,
    guide: ArrayLike | None = None,
    iterations: int = 4,
    radius: int | None = None,
    channel_axis: int | None = -1,
    device: str | None = None,
) -> SameKind:
    """Remove small structures of any contrast, and restore the edges of large ones.

    Each iteration is a joint bilateral filter of the image, guided by the result of the last. The first is
    a plain Gaussian blur, unless it is given a `guide`.

    Parameters
    ----------
    image : (H, W) or (H, W, C) array
        The image to smooth.
    sigma_s : float
        The scale of the structures to remove, in pixels.
    sigma_r : float
        The size of the edges to keep: within 0..1 for integers, in their own values for floats.
    guide : (H, W) or (H, W, G) array, optional
        The guide of the first iteration. Passing `image` gives OpenCV's variant.
    iterations : int
        How many times the image is filtered.
    radius : int, optional
        The radius of the disc that is averaged; by default 1.5 times `sigma_s`. Time grows with its square.
    channel_axis : int
        The axis of the channels in 3-D input.
    device : {None, "cpu"}
        This filter has no CUDA path.

    Returns
    -------
    array
        Of the kind, shape and dtype of `image`.

    References
    ----------
    .. [1] Zhang, Shen, Xu and Jia, "Rolling Guidance Filter", ECCV, 2014.

    Examples
    --------
    >>> import mfif, skimage.data
    >>> mfif.filters.rolling_guidance(skimage.data.astronaut(), 3, 0.1).shape
    (512, 512, 3)
    """
    sigma_s, sigma_r = positive(sigma_s, "sigma_s"), positive(sigma_r, "sigma_r")
    radius, iterations = disc_radius(radius, sigma_s), whole(iterations, "iterations")
    inputs = prepare("rolling_guidance", image, guide, channel_axis, device)
    pixels, edges = inputs.image, inputs.guide
    unit = math.inf if guide is None else inputs.white
    for left in reversed(range(iterations)):
        out = np.empty(pixels.shape, np.float32 if left else pixels.dtype)
        bilateral(pixels, edges, sigma_s, sigma_r * unit, radius, out)
        edges, unit = out, white(pixels.dtype)
    return inputs.result(edges)
