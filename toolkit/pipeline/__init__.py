"""The stages of `mfif.fuse` in their order, on whole frames or in tiles."""

from mfif.pipeline._fuse import fuse
from mfif.pipeline._result import Fusion, with_shares
from mfif.pipeline._series import is_xarray

__all__ = ["Fusion", "fuse", "is_xarray", "with_shares"]
