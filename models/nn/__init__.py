"""The edge-aware filter for PyTorch: a function, a layer, and their export to ONNX."""

import importlib.util

if importlib.util.find_spec("torch") is None:
    raise ImportError("mfif.models.nn needs PyTorch; install mfif with its train extra")

from mfif.models.nn._export import export
from mfif.models.nn._layer import EdgeAware, bounded_sigmas, edge_aware
from mfif.models.nn._recursive import Distance, recursive_filter

__all__ = ["Distance", "EdgeAware", "bounded_sigmas", "edge_aware", "export", "recursive_filter"]
