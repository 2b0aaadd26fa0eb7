"""Working memory that is kept from one call to the next.

The allocator returns large blocks to the system, and fresh pages can take a third of a filter's time.
"""

import contextlib
import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from mfif.kernels.runtime.arrays import Array

LARGEST_KEPT = 16 * 2**20  # In float32 values: 64 MiB, enough to filter 3 megapixels in colour
LINE = 16  # The float32 values in a cache line

_spare: deque[Array] = deque(maxlen=1)


@contextlib.contextmanager
def scratch(*shapes: tuple[int, ...]) -> Iterator[list[Array]]:
    """Lend float32 arrays of undefined content. Each starts on a cache line, and has a spare one after it."""
    sizes = [math.prod(shape) for shape in shapes]
    needed = sum(sizes) + 2 * LINE * (len(sizes) + 1)
    try:
        memory = _spare.pop()
    except IndexError:
        memory = np.empty(0, np.float32)
    if memory.size < needed:
        del memory
        memory = np.empty(needed, np.float32)
    arrays, start = [], -memory.ctypes.data // 4 % LINE
    for shape, size in zip(shapes, sizes, strict=True):
        arrays.append(memory[start : start + size].reshape(shape))
        start += -(-size // LINE) * LINE + LINE
    yield arrays
    if memory.size <= LARGEST_KEPT:  # Not after an error or Ctrl-C, when a thread may still be writing to it
        _spare.append(memory)
