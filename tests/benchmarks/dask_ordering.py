"""How many of a lazy stack's chunks wait in memory at once, with and without `mfif.tiling._ordering`.

python -m tests.benchmarks.dask_ordering
"""

import weakref
from unittest import mock

import dask.array as da
import numpy as np

import mfif
from mfif.tiling import _tiles

FRAMES, ROWS, COLUMNS, SIDE = 3, 12, 2, 256


def most_chunks_held():
    alive, most = weakref.WeakValueDictionary(), 0

    def read(block_id):
        nonlocal most
        chunk = np.zeros((1, SIDE, SIDE), np.uint8)
        alive[id(chunk)] = chunk
        most = max(most, len(alive))
        return chunk

    chunks = (1,) * FRAMES, (SIDE,) * ROWS, (SIDE,) * COLUMNS
    stack = da.map_blocks(read, chunks=chunks, meta=np.empty((0, 0, 0), np.uint8))
    mfif.fuse(stack, method="spatial_frequency").compute(num_workers=2)
    return most


if __name__ == "__main__":
    print(f"of {FRAMES * ROWS * COLUMNS} chunks, with the ordering: {most_chunks_held()}")
    with mock.patch.object(_tiles, "after", lambda array, first: array):
        print(f"without it: {most_chunks_held()}")
