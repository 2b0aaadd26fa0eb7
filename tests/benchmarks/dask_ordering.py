"""How many of a lazy stack's chunks wait in memory at once, with and without `mfif.tiling._ordering`.

python -m tests.benchmarks.dask_ordering
"""

from unittest import mock

import dask.array as da
import numpy as np

import mfif
from mfif.tiling import _tiles

FRAMES, ROWS, COLUMNS, SIDE = 3, 12, 2, 256


def most_chunks_held():
    """Return how many chunks have been read for tiles by the time that the first tile is done."""
    reads, at_tile = [], []

    def read(block_id):
        reads.append(block_id)
        return np.zeros((1, SIDE, SIDE), np.uint8)

    chunks = (1,) * FRAMES, (SIDE,) * ROWS, (SIDE,) * COLUMNS
    stack = da.map_blocks(read, chunks=chunks, meta=np.empty((0, 0, 0), np.uint8))
    result = mfif.fuse(stack, method="spatial_frequency", progress=lambda *_: at_tile.append(len(reads)))
    result.compute(num_workers=2)
    return at_tile[0] - stack.npartitions  # The first pass read each chunk once.


if __name__ == "__main__":
    print(f"of {FRAMES * ROWS * COLUMNS} chunks, with the ordering: {most_chunks_held()}")
    with mock.patch.object(_tiles, "after", lambda array, first: array):
        print(f"without it: {most_chunks_held()}")
