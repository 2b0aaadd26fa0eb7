"""Fusion of a focus stack into one image."""

from mfif.fusion._fuse import Fusion, fuse
from mfif.fusion._registry import methods

__all__ = ["Fusion", "fuse", "methods"]
