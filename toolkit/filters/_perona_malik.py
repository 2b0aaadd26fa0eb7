"""Perona and Malik's anisotropic diffusion."""

from typing import Literal

from numpy.typing import ArrayLike

from mfif.core.arrays import SameKind, positive, whole
from mfif.filters._inputs import prepare
from mfif.filters.tiles import tileable
from mfif.kernels.filters.diffusion import diffuse


@tileable(lambda iterations, **_: iterations)
def perona_malik(
    image: ArrayLike,
    sigma_r: float,
    *,
    guide: ArrayLike | None = None,
    iterations: int = 10,
    rate: float = 0.2,
    conductance: Literal["exponential", "rational"] = "exponential",
    channel_axis: int | None = -1,
    device: str | None = None,
) -> SameKind:
    """Let values diffuse between neighbours, and less so the more they differ.

    The channels share one conductance, from the Euclidean distance d between colours. Nothing crosses the
    image's border.

    Parameters
    ----------
    image : (H, W) or (H, W, C) array
        The image to smooth.
    sigma_r : float
        The size of the edges to keep: within 0..1 for an integer guide, in its own values for floats.
    guide : (H, W) or (H, W, G) array, optional
        The image whose edges are kept; by default `image`. It diffuses along with the image.
    iterations : int
        The number of steps. The reach is about ``sqrt(2 * rate * iterations)`` pixels.
    rate : float
        The length of a step, up to 0.25.
    conductance : {"exponential", "rational"}
        ``exp(-(d/sigma_r)²)``, which favours sharp edges, or ``1 / (1 + (d/sigma_r)²)``, which favours wide
        regions.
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
    .. [1] Perona and Malik, "Scale-Space and Edge Detection Using Anisotropic Diffusion", IEEE TPAMI 12(7),
       1990.

    Examples
    --------
    >>> import mfif, skimage.data
    >>> mfif.filters.perona_malik(skimage.data.astronaut(), 0.1).shape
    (512, 512, 3)
    """
    sigma_r, iterations = positive(sigma_r, "sigma_r"), whole(iterations, "iterations")
    if positive(rate, "rate") > 0.25:
        raise ValueError(f"rate is {rate!r}, which is unstable; pass 0.25 or less, and more iterations")
    if conductance not in ("exponential", "rational"):
        raise ValueError(f"conductance is {conductance!r}; pass 'exponential' or 'rational'")
    inputs = prepare("perona_malik", image, guide, channel_axis, device)
    sigma, rational = sigma_r * inputs.white, conductance == "rational"
    return inputs.result(diffuse(inputs.image, inputs.guide, sigma, iterations, rate, rational))
