"""The CUDA forms of `mfif.kernels.filters`."""
