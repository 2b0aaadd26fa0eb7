"""Xu, Lu, Xu and Jia's L0 gradient minimisation."""

import numpy as np
from numpy.typing import ArrayLike

from mfif.core.arrays import SameKind, positive
from mfif.filters._inputs import prepare
from mfif.filters.tiles import tileable
from mfif.kernels.filters.total_variation import divide_spectrum, keep_steep, new_field, subtract_divergence
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import float32
from mfif.kernels.runtime.threads import GRAIN, parallel, thread_count
from mfif.kernels.simd.rows import from_planes, to_planes

_LAST_BETA = 1e5


@tileable(None)
def l0_smoothing(
    image: ArrayLike,
    strength: float = 0.02,
    *,
    kappa: float = 2.0,
    channel_axis: int | None = -1,
    device: str | None = None,
) -> SameKind:
    """Flatten an image by limiting how many pixels have any gradient.

    The image is mirrored at its border, so opposite sides do not bleed into each other.

    Parameters
    ----------
    image : (H, W) or (H, W, C) array
        The image to smooth.
    strength : float
        The cost of a pixel with a gradient. It is a squared value: within 0..1 for an integer image, in
        its own values for floats.
    kappa : float
        How much the penalty grows at each step, from 1.01 up. Less gives sharper edges, and takes longer.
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
    .. [1] Xu, Lu, Xu and Jia, "Image Smoothing via L0 Gradient Minimization", SIGGRAPH Asia, 2011.

    Examples
    --------
    >>> import mfif, skimage.data
    >>> mfif.filters.l0_smoothing(skimage.data.camera(), 0.02).shape
    (512, 512)
    """
    strength = positive(strength, "strength")
    if positive(kappa, "kappa") < 1.01:
        raise ValueError(f"kappa is {kappa!r}; pass 1.01 or more")
    inputs = prepare("l0_smoothing", image, None, channel_axis, device)
    planes = to_planes(inputs.image)
    strength *= inputs.white**2
    # The paper's first step keeps only gradients as large as the range of values, which it takes to be 1.
    span = max(inputs.white, float(np.ptp(planes)))
    beta = min(max(2 * strength / span**2, 1e-30), _LAST_BETA / kappa)
    return inputs.result(from_planes(_minimise(planes, strength, beta, kappa), inputs.image))


def _minimise(planes: Array, strength: float, beta: float, kappa: float) -> Array:
    """Drop weak gradients and fit the rest, in turn, with ever more weight `beta` on the fit."""
    from scipy import fft

    channels, height, width = planes.shape
    # The cosine transform makes the Laplacian of a mirrored image diagonal.
    down, across = (
        (2 * np.sin(np.pi / 2 * np.arange(n) / n)).astype(np.float32) ** 2 for n in (height, width)
    )
    workers = min(thread_count(), 1 + height * width // GRAIN)
    fields, out = np.stack([new_field(height, width)] * channels), planes.copy()
    spectra, zeros = fft.dctn(planes, axes=(1, 2), workers=workers), np.zeros_like(planes[0])
    while beta < _LAST_BETA:
        parallel(keep_steep, height, out, strength / beta, fields, cost=channels * width)
        for spectrum, field, plane in zip(spectra, fields, out, strict=True):
            parallel(subtract_divergence, height, zeros, field, plane, cost=width / 2)
            fitted = fft.dctn(plane, overwrite_x=True, workers=workers)
            divide_spectrum(fitted, spectrum, down, across, float32(1 / beta))
            plane[:] = fft.idctn(fitted, overwrite_x=True, workers=workers)
        beta *= kappa
    return out
