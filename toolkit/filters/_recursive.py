"""The recursive filter that `edge_aware` and `domain_transform` share."""

from mfif.core.arrays import SameKind, positive, whole
from mfif.filters._inputs import Inputs
from mfif.kernels.domain_transform.edge_aware import edge_aware

LAST_USEFUL = 40  # Each iteration squares the weights. By this one, every float32 below 1 has become 0.


def recursive(
    inputs: Inputs, sigma_s: float, sigma_r: float, iterations: int, *, wang: bool, unit: float
) -> SameKind:
    """Filter checked inputs. `unit` is the guide's value that `sigma_r` calls 1."""
    sigmas = positive(sigma_s, "sigma_s"), positive(sigma_r, "sigma_r")
    image, guide = (array.reshape(1, 1, *array.shape) for array in (inputs.image, inputs.guide))
    iterations, out = min(whole(iterations, "iterations"), LAST_USEFUL), image if inputs.copied else None
    smooth = edge_aware(inputs.backend, image, guide, sigmas, iterations, wang=wang, scale=1 / unit, out=out)
    return inputs.result(smooth.reshape(inputs.image.shape))
