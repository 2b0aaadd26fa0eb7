"""Kernels of the quality metrics.

Most take one tile: a contiguous float64 array whose first axis holds the sources and then the fused image.
"""
