"""Total-variation denoising by Chambolle's projection."""

import math

import numpy as np
from numpy.typing import ArrayLike

from mfif.core.arrays import SameKind, positive, whole
from mfif.filters._inputs import prepare
from mfif.filters.tiles import tileable
from mfif.kernels.filters.total_variation import chambolle_step, new_field, subtract_divergence
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.threads import parallel
from mfif.kernels.simd.rows import from_planes, to_planes


@tileable(None)
def total_variation(
    image: ArrayLike,
    strength: float = 0.1,
    *,
    iterations: int = 200,
    tolerance: float = 2e-4,
    channel_axis: int | None = -1,
    device: str | None = None,
) -> SameKind:
    """Trade closeness to the image against the total size of the result's gradients.

    Each channel minimises ``Σ (u − image)² / 2 + strength · Σ |∇u|``. The steps and the rule for stopping are
    those of scikit-image's `denoise_tv_chambolle`.

    Parameters
    ----------
    image : (H, W) or (H, W, C) array
        The image to smooth.
    strength : float
        The weight of the variation: within 0..1 for an integer image, in its own values for floats.
    iterations : int
        The most steps to take.
    tolerance : float
        Stop when a step changes the energy by less than this share of its first value.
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
    .. [1] Chambolle, "An Algorithm for Total Variation Minimization and Applications", Journal of
       Mathematical Imaging and Vision 20, 2004.

    Examples
    --------
    >>> import mfif, skimage.data
    >>> mfif.filters.total_variation(skimage.data.camera(), 0.1).shape
    (512, 512)
    """
    strength, tolerance = positive(strength, "strength"), positive(tolerance, "tolerance")
    iterations = whole(iterations, "iterations")
    inputs = prepare("total_variation", image, None, channel_axis, device)
    planes = to_planes(inputs.image)
    for plane in planes:
        plane[:] = _minimise(plane, max(strength * inputs.white, 1e-20), iterations, tolerance)
    return inputs.result(from_planes(planes, inputs.image))


def _minimise(plane: Array, strength: float, iterations: int, tolerance: float) -> Array:
    height, width = plane.shape
    field, out = new_field(height, width), np.empty_like(plane)
    first, previous = 0.0, math.inf
    for _ in range(iterations):
        energy = sum(parallel(subtract_divergence, height, plane, field, out, cost=width / 2))
        energy += strength * sum(parallel(chambolle_step, height, out, strength, field, cost=width))
        first = first or energy
        if abs(previous - energy) <= tolerance * first:
            break
        previous = energy
    return out
