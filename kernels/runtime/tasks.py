"""A queue of tasks in stages, which threads share without leaving their kernel.

Between two calls of `parallel` the helpers sleep, and waking one can take longer than a short stage.
"""

import itertools
import time
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import inner_kernel
from mfif.kernels.runtime.numba_internals import Internal, array_data
from mfif.kernels.runtime.threads import check_wanted, parallel, thread_count

WAITING, NO_MORE = -1, -2
"""What `take` returns in place of a stage."""

SPINS = 500_000  # About half a millisecond, which few tasks outlast unless their thread has lost its core
NAP = 1e-4  # In seconds, after so many spins
CALLERS_OWN = 2  # The last tasks. With them the calling thread finishes last, and need not be woken.

# A queue holds these two counts, then the number of each stage's first task, and then the total.
_TAKEN, _FINISHED, _FIRSTS = range(3)


def in_stages(prepare: Callable[[], Callable[[Array, int], bool]], sizes: Sequence[int], cost: float) -> None:
    """Run stages of `sizes` tasks. A stage's tasks run in any order, after all those of the stage before.

    Each thread calls `prepare` once. That returns a function of the arguments for `take`, which runs tasks
    until it gets none, and tells whether it got `NO_MORE`. `cost` is that of `parallel`, for the whole job.
    """
    queue = np.array([0, 0, 0, *itertools.accumulate(sizes)], np.int64)
    total, workers = sum(sizes), min(thread_count(), max(*sizes, 1))

    def work(start: int, stop: int) -> None:
        limit = total - CALLERS_OWN if start else total
        if queue[_TAKEN] < limit:
            run = prepare()
            while not run(queue, limit):
                check_wanted()
                time.sleep(NAP)

    parallel(work, workers, cost=cost / workers)


@inner_kernel
def take(queue: Array, limit: int) -> tuple[int, int]:
    """Return the stage and the number within it of a task that may begin. Call `finish` after it."""
    stage = 0
    for _ in range(SPINS):
        task = _read(queue, _TAKEN)
        if task >= limit:
            return NO_MORE, 0
        while task >= queue[_FIRSTS + stage + 1]:
            stage += 1
        first = queue[_FIRSTS + stage]
        if _read(queue, _FINISHED) >= first and _step_from(queue, _TAKEN, task):
            return stage, task - first
    return WAITING, 0


@inner_kernel
def finish(queue: Array) -> None:
    """Count a task as finished, and make what it wrote visible to the next stage."""
    while not _step_from(queue, _FINISHED, _read(queue, _FINISHED)):
        pass


def _atomic_read(typing: Internal, queue: types.Array, index: types.Integer) -> tuple[Internal, object]:
    def emit(context: Internal, builder: ir.IRBuilder, _: Internal, args: list[ir.Value]) -> ir.Value:
        address = builder.gep(array_data(context, builder, queue, args[0]), [args[1]])
        return builder.load_atomic(address, "acquire", 8)

    return types.int64(queue, types.intp), emit


def _atomic_step(
    typing: Internal, queue: types.Array, index: types.Integer, value: types.Integer
) -> tuple[Internal, object]:
    def emit(context: Internal, builder: ir.IRBuilder, _: Internal, args: list[ir.Value]) -> ir.Value:
        address = builder.gep(array_data(context, builder, queue, args[0]), [args[1]])
        following = builder.add(args[2], args[2].type(1))
        return builder.extract_value(builder.cmpxchg(address, args[2], following, "acq_rel", "acquire"), 1)

    return types.boolean(queue, types.intp, types.int64), emit


_read = cast(Callable[[Array, int], int], intrinsic(_atomic_read))
_step_from = cast(Callable[[Array, int, int], bool], intrinsic(_atomic_step))
"""Add 1 to a count if it still has the given value, and tell whether it had."""
