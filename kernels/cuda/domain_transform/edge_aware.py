"""The domain transform followed by the recursive filter, on the GPU."""

from mfif.kernels.cuda.domain_transform.recursive import smooth
from mfif.kernels.cuda.domain_transform.weights import weights
from mfif.kernels.cuda.runtime.backend import Gpu
from mfif.kernels.domain_transform.formulas import Sigmas
from mfif.kernels.runtime.arrays import DeviceArray


def edge_aware(
    gpu: Gpu,
    image: DeviceArray,
    guide: DeviceArray,
    sigmas: Sigmas,
    iterations: int,
    *,
    wang: bool = True,
    scale: float = 1.0,
    out: DeviceArray | None = None,
) -> DeviceArray:
    """See `mfif.kernels.domain_transform.edge_aware.edge_aware`."""
    return smooth(gpu, image, weights(gpu, guide, sigmas, iterations, wang, scale), iterations, out)
