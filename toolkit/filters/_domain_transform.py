"""Gastal and Oliveira's domain transform."""

from typing import Any, Literal

from mfif.filters._inputs import prepare
from mfif.filters._recursive import recursive


def domain_transform(
    image: Any,
    sigma_s: float,
    sigma_r: float,
    *,
    guide: Any = None,
    iterations: int = 3,
    mode: Literal["recursive"] = "recursive",
    channel_axis: int | None = -1,
    device: str | None = None,
) -> Any:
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
    mode : {"recursive"}
        The filter that runs in the transformed domain.
    channel_axis : int
        The axis of the channels in 3-D input.
    device : {None, "cpu", "cuda"}
        Where to compute; by default where `image` lives.

    Returns
    -------
    array
        With the shape and dtype of `image`.

    References
    ----------
    .. [1] Gastal and Oliveira, "Domain Transform for Edge-Aware Image and Video Processing", SIGGRAPH, 2011.

    Examples
    --------
    >>> import mfif, skimage.data
    >>> mfif.filters.domain_transform(skimage.data.astronaut(), 30, 0.4).shape
    (512, 512, 3)
    """
    inputs = prepare("domain_transform", image, guide, channel_axis, device, cuda=True)
    return recursive(inputs, sigma_s, sigma_r, iterations, wang=False, unit=inputs.white)
