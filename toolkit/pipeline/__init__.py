"""The stages of `mfif.fuse` in their order, on whole frames or in tiles."""

from mfif.pipeline._fuse import fuse
from mfif.pipeline._result import Fusion

__all__ = ["Fusion", "fuse"]
