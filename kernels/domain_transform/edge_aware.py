"""The domain transform followed by the recursive filter. `weights` and `recursive` hold the two halves."""

from mfif.kernels.domain_transform.formulas import Sigmas
from mfif.kernels.domain_transform.recursive import filter_in_stages
from mfif.kernels.domain_transform.weights import Guides
from mfif.kernels.runtime.arrays import DeviceArray
from mfif.kernels.runtime.backend import Backend, has_cuda_form


@has_cuda_form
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
    """Smooth a batch of images or feature maps within the edges of their guides. `out` may be `image`.

    `image` and `guide` are (N, P, H, W, C): P planes of C interleaved channels, so a photograph is
    (1, 1, H, W, 3) and feature maps are (N, P, H, W, 1). The guide is multiplied by `scale`, and `wang` picks
    Y-Net's distance over Gastal and Oliveira's.
    """
    return filter_in_stages(image, Guides.of(guide, sigmas, iterations, wang, scale), iterations, out)
