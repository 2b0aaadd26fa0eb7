"""The one import of Numba's CUDA target, and how kernels compile for it."""

from numba import config, cuda

from mfif.kernels.runtime.jit import Function, float32, formula
from mfif.kernels.runtime.numba_internals import cache_cuda_kernel

__all__ = ["SIMULATED", "cuda", "device_function", "gpu_kernel", "rounded"]

SIMULATED = bool(config.ENABLE_CUDASIM)


def gpu_kernel(function: Function) -> Function:
    """Compile a kernel at its first `Gpu.launch`. It must ignore blocks past its data along x."""
    kernel = cuda.jit(function, fastmath=True)
    if not SIMULATED:
        cache_cuda_kernel(kernel, {"fastmath": True})
    return kernel


def device_function(function: Function) -> Function:
    """Compile a helper that takes arrays. The simulator can hand only scalars to a `formula`."""
    return cuda.jit(function, device=True, inline="always")


@formula
def rounded(value: float, top: float) -> float:
    """Prepare a value for an array whose integers end at `top`; 0 stands for floats. See `Gpu.top`."""
    if top == float32(0):
        return value
    # Adding 2**23 leaves no bits for a fraction, which rounds halves to even as the CPU does.
    return min(max(value, float32(0)), top) + float32(8388608) - float32(8388608)
