"""The CUDA forms of `mfif.kernels.domain_transform`."""
