"""Choosing between the CPU and a GPU."""

from mfif.kernels.runtime.backend import CPU, Backend, on_gpu


def choose_backend(device: str | None, array: object) -> Backend:
    """Return the backend that `device` names, or with None the one where `array` lives."""
    if device not in (None, "cpu", "cuda"):
        raise ValueError(f"device is {device!r}; pass 'cpu', 'cuda' or None")
    if device == "cpu" and on_gpu(array):
        raise ValueError("device is 'cpu', but the data is on a GPU; copy it to a NumPy array first")
    if device == "cuda" or on_gpu(array):
        from mfif.kernels.cuda.runtime.backend import Gpu

        return Gpu(array)
    return CPU
