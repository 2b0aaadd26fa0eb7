"""The domain transform followed by the recursive filter, on either device."""

from mfif.kernels.domain_transform.formulas import Sigmas
from mfif.kernels.domain_transform.recursive import smooth
from mfif.kernels.domain_transform.weights import weights
from mfif.kernels.runtime.backend import Backend
from mfif.kernels.runtime.jit import DeviceArray


def edge_aware(
    backend: Backend,
    image: DeviceArray,
    guide: DeviceArray,
    sigmas: Sigmas,
    iterations: int,
    *,
    wang: bool = True,
    scale: float = 1.0,
    out: DeviceArray | None = None,
) -> DeviceArray:
    """Smooth a batch of images or feature maps within the edges of their guides.

    `image` and `guide` are (N, P, H, W, C): P planes of C interleaved channels, so a photograph is
    (1, 1, H, W, 3) and feature maps are (N, P, H, W, 1). See `weights.weights` for the other arguments.
    """
    links = weights(backend, guide, sigmas, iterations, wang, scale)
    return smooth(backend, image, links, iterations, out)
