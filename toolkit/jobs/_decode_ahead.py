"""Decoding a stack's first frames on an idle core, while Python still imports Numba and ONNX Runtime."""

import contextlib
import dataclasses
import math
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from mfif.core.source import Source, as_source, visiting_order
from mfif.io import Stack
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.threads import thread_count

FRAMES, BYTES = 8, 64 * 2**20  # The most that are held; those bytes take about as long as the imports


@contextlib.contextmanager
def decoding_ahead(stack: Stack, reference: int) -> Iterator[Source]:
    """Yield the stack as a source whose first frames are on their way, if those imports are still to come."""
    fitting = min(FRAMES, BYTES // (math.prod(stack.shape[1:]) * stack.dtype.itemsize))
    idle = thread_count() > 1 and "numba" not in sys.modules
    first = visiting_order(len(stack), reference)[:fitting] if fitting > 1 and idle else []
    decoder = ThreadPoolExecutor(1, thread_name_prefix="mfif-ahead")
    try:
        started = {number: decoder.submit(stack.__getitem__, number) for number in first}
        yield dataclasses.replace(as_source(stack), frames=_Frames(stack, started))
    finally:
        decoder.shutdown(cancel_futures=True)


@dataclasses.dataclass(frozen=True)
class _Frames:
    stack: Stack
    started: dict[int, Future[Array]]

    def __getitem__(self, number: int) -> Array:
        return self.started.pop(number).result() if number in self.started else self.stack[number]
