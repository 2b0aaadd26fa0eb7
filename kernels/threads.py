"""Serial kernels spread over a thread pool.

Numba's own threading layers abort when two threads launch kernels at once, or kill forked children.
"""

import functools
import itertools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

# Handing work to another thread costs about as much as one cheap pass over this many values.
GRAIN = 100_000


@functools.cache
def thread_count() -> int:
    """Return `MFIF_NUM_THREADS`, or else the number of cores that this process may use."""
    setting = os.environ.get("MFIF_NUM_THREADS")
    if not setting:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise ValueError(f"MFIF_NUM_THREADS is {setting!r}; set it to a whole number from 1 up")
    return int(setting)


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count() - 1, thread_name_prefix="mfif")


def parallel(kernel: Callable[..., T], count: int, *args: Any, cost: float = GRAIN) -> list[T]:
    """Call ``kernel(*args, start, stop)`` on even parts of ``range(count)``, and return the results.

    `cost` is roughly how many values one of the `count` items touches. Small jobs stay on this thread.
    """
    parts = min(thread_count(), count, int(count * cost / GRAIN))
    if parts <= 1:
        return [kernel(*args, 0, count)]
    first, *others = itertools.pairwise(count * part // parts for part in range(parts + 1))
    futures = [_pool().submit(kernel, *args, *span) for span in others]
    results = [kernel(*args, *first)]
    for future, span in zip(futures, others, strict=True):
        # Taking back what a busy pool has not begun keeps nested and concurrent calls from waiting.
        results.append(kernel(*args, *span) if future.cancel() else future.result())
    return results


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """Yield `items`, producing each on another thread while the caller works on the one before."""
    done: Any = object()
    with ThreadPoolExecutor(1, thread_name_prefix="mfif-ahead") as reader:
        pending = [reader.submit(next, items, done)]
        while pending[0].result() is not done:
            pending.append(reader.submit(next, items, done))
            yield pending.pop(0).result()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=thread_count.cache_clear)
