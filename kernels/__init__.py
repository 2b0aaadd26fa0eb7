"""Numba kernels for the CPU and for CUDA. They check nothing: the public functions do."""
