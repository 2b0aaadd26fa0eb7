"""Min and others' fast global smoother."""

from numpy.typing import ArrayLike

from mfif.core.arrays import SameKind, positive, whole
from mfif.filters._inputs import prepare
from mfif.filters.tiles import tileable
from mfif.kernels.filters.global_smoother import smooth

LAST_USEFUL = 100  # By this iteration even a strength of 1e50 has fallen below the rounding of float32.


@tileable(lambda strength, **_: 8 * strength**0.5)
def fast_global_smoother(
    image: ArrayLike,
    strength: float,
    sigma_r: float,
    *,
    guide: ArrayLike | None = None,
    iterations: int = 3,
    channel_axis: int | None = -1,
    device: str | None = None,
) -> SameKind:
    """Approximate weighted least squares by solving along rows and columns in turn.

    Parameters
    ----------
    image : (H, W) or (H, W, C) array
        The image to smooth.
    strength : float
        The weight of smoothness in the first iteration, as in OpenCV: about the squared reach in pixels.
    sigma_r : float
        The size of the edges to keep: within 0..1 for an integer guide, in its own values for floats.
    guide : (H, W) or (H, W, G) array, optional
        The image whose edges are kept; by default `image`.
    iterations : int
        Passes over rows and columns, each a quarter as strong as the last.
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
    .. [1] Min, Choi, Lu, Ham, Sohn and Do, "Fast Global Image Smoothing Based on Weighted Least Squares",
       IEEE TIP 23(12), 2014.

    Examples
    --------
    >>> import mfif, skimage.data
    >>> mfif.filters.fast_global_smoother(skimage.data.astronaut(), 900, 0.03).shape
    (512, 512, 3)
    """
    strength, sigma_r = positive(strength, "strength"), positive(sigma_r, "sigma_r")
    strengths = [strength * 0.25**k for k in range(min(whole(iterations, "iterations"), LAST_USEFUL))]
    inputs = prepare("fast_global_smoother", image, guide, channel_axis, device)
    return inputs.result(smooth(inputs.image, inputs.guide, sigma_r * inputs.white, strengths))
