"""The CUDA forms of `mfif.kernels.runtime`."""
