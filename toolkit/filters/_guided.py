"""He, Sun and Tang's guided filter."""

from numpy.typing import ArrayLike

from mfif.core.arrays import SameKind, positive, whole
from mfif.filters._inputs import prepare
from mfif.filters.tiles import tileable
from mfif.kernels.filters.guided import guided as guided_kernel


@tileable(lambda radius, **_: 2 * radius)
def guided(
    image: ArrayLike,
    radius: int,
    eps: float,
    *,
    guide: ArrayLike | None = None,
    channel_axis: int | None = -1,
    device: str | None = None,
) -> SameKind:
    """Fit the image as a linear function of the guide in each window, and average the fits.

    A guide with several channels, the image itself included, uses their full covariance. The image is
    mirrored at its border.

    Parameters
    ----------
    image : (H, W) or (H, W, C) array
        The image to smooth.
    radius : int
        How many pixels a window reaches on each side of its centre.
    eps : float
        The variance below which detail is smoothed: the square of an edge's size, which is within 0..1 for
        an integer guide, and in its own values for floats.
    guide : (H, W) or (H, W, G) array, optional
        The image whose edges are kept; by default `image`.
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
    .. [1] He, Sun and Tang, "Guided Image Filtering", IEEE TPAMI 35(6), 2013.

    Examples
    --------
    >>> import mfif, skimage.data
    >>> mfif.filters.guided(skimage.data.astronaut(), 8, 0.01).shape
    (512, 512, 3)
    """
    radius, eps = whole(radius, "radius"), positive(eps, "eps")
    inputs = prepare("guided", image, guide, channel_axis, device, cuda=True)
    backend = inputs.backend
    out = backend.empty(inputs.image.shape, inputs.image.dtype)
    eps = min(max(eps * inputs.white**2, 1e-30), 1e38)  # Its reciprocal must exist in float32.
    guided_kernel(backend, inputs.image, inputs.guide, radius, eps, out)
    return inputs.result(out)
