"""The bilateral filter, and with a guide the joint bilateral filter."""

import numpy as np
from numpy.typing import ArrayLike

from mfif.core.arrays import SameKind, positive, whole
from mfif.filters._inputs import prepare
from mfif.filters.tiles import tileable
from mfif.kernels.filters.bilateral import bilateral as bilateral_kernel


@tileable(lambda sigma_s, radius, **_: disc_radius(radius, sigma_s))
def bilateral(
    image: ArrayLike,
    sigma_s: float,
    sigma_r: float,
    *,
    guide: ArrayLike | None = None,
    radius: int | None = None,
    channel_axis: int | None = -1,
    device: str | None = None,
) -> SameKind:
    """Average the pixels that are both near and alike.

    With a `guide` this is the joint bilateral filter. Colours differ by the sum of their channels' absolute
    differences, and the image is reflected at its border, both as in OpenCV.

    Parameters
    ----------
    image : (H, W) or (H, W, C) array
        The image to smooth.
    sigma_s : float
        The standard deviation of the spatial weights, in pixels.
    sigma_r : float
        The size of the edges to keep: within 0..1 for an integer guide, in its own values for floats.
    guide : (H, W) or (H, W, G) array, optional
        The image whose edges are kept; by default `image`.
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
    .. [1] Tomasi and Manduchi, "Bilateral Filtering for Gray and Color Images", ICCV, 1998.
    .. [2] Petschnigg et al., "Digital Photography with Flash and No-Flash Image Pairs", SIGGRAPH, 2004.

    Examples
    --------
    >>> import mfif, skimage.data
    >>> mfif.filters.bilateral(skimage.data.astronaut(), 3, 0.1).shape
    (512, 512, 3)
    """
    sigma_s, sigma_r = positive(sigma_s, "sigma_s"), positive(sigma_r, "sigma_r")
    radius = disc_radius(radius, sigma_s)
    inputs = prepare("bilateral", image, guide, channel_axis, device)
    out = np.empty_like(inputs.image)
    bilateral_kernel(inputs.image, inputs.guide, sigma_s, sigma_r * inputs.white, radius, out)
    return inputs.result(out)


def disc_radius(radius: int | None, sigma_s: float) -> int:
    """Return the checked `radius`, or the default for `sigma_s`."""
    return max(round(1.5 * sigma_s), 1) if radius is None else whole(radius, "radius")
