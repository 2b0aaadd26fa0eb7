"""Any function of whole images, run on overlapping tiles of a Dask array. Importing this needs Dask."""

from mfif.tiling._tiles import TILE, Frames, Tiles, as_dask, da, dask, stored

__all__ = ["TILE", "Frames", "Tiles", "as_dask", "da", "dask", "stored"]
