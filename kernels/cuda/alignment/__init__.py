"""The CUDA forms of `mfif.kernels.alignment`."""
