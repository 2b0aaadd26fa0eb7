"""The CUDA forms of `mfif.kernels.fusion`."""
