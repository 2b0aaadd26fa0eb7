"""The CUDA forms of the kernel modules, with the same names and functions."""
