"""Serial kernels spread over a thread pool.

Numba's own threading layers abort when two threads launch kernels at once, or kill forked children.
"""

import contextlib
import contextvars
import ctypes
import functools
import itertools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any, TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

# Handing work to another thread costs about as much as one cheap pass over this many values.
GRAIN = 100_000
HEAD_START = 50_000  # The values that the calling thread gets through while another wakes.

# Within a part, its share of the cores. Splitting it further would only repeat the work at the seams.
_cores = contextvars.ContextVar("cores", default=0)


@functools.cache
def thread_count() -> int:
    """Return `MFIF_NUM_THREADS`, or else the number of cores that this process may use."""
    setting = os.environ.get("MFIF_NUM_THREADS")
    if not setting:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise ValueError(f"MFIF_NUM_THREADS is {setting!r}; set it to a whole number from 1 up")
    return int(setting)


class _Part:
    """A call that the first thread to claim it makes. It is lighter than a future."""

    def __init__(self, call: Callable[[], Any]) -> None:
        self._unclaimed = [call]
        self._outcome: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()

    def claim(self) -> Callable[[], Any] | None:
        """Return the call, unless another thread has taken it."""
        try:
            return self._unclaimed.pop()
        except IndexError:
            return None

    def help(self) -> None:
        """Make the call for the thread that asks for its `result`."""
        if call := self.claim():
            outcome: tuple[Any, BaseException | None]
            try:
                outcome = call(), None
            except BaseException as error:
                outcome = None, error
            del call  # Its arrays may be large, and the caller is about to allocate more.
            self._outcome.put(outcome)

    def result(self) -> Any:
        """Return the call's result, or raise its error."""
        # Taking back what a busy pool has not begun keeps nested and concurrent calls from waiting.
        if call := self.claim():
            return call()
        value, error = self._outcome.get()
        if error is not None:
            raise error
        return value


class _Pool:
    """Helping threads, and the queue that they serve."""

    def __init__(self) -> None:
        self._parts: SimpleQueue[_Part] = SimpleQueue()
        self._helpers = [self._start_helper() for _ in range(thread_count() - 1)]
        self._this_core = ctypes.PyDLL(None).sched_getcpu if sys.platform == "linux" else None
        self._avoided = None
        self._first_caller = threading.RLock()  # Its owner still gets it if Ctrl-C skips a release.

    def _start_helper(self) -> Any:
        def serve() -> None:
            while True:
                self._parts.get().help()

        helper = threading.Thread(target=serve, name="mfif", daemon=True)
        helper.start()
        return helper.native_id

    def _avoid_this_core(self) -> None:
        # Linux may wake a thread on the waker's core, and leave the two there for seconds beside an idle one.
        if self._this_core and (core := self._this_core()) != self._avoided:
            self._avoided = core
            with contextlib.suppress(OSError):  # There is no other core, or a sandbox forbids it.
                for helper in self._helpers:
                    os.sched_setaffinity(helper, os.sched_getaffinity(0) - {core})

    def run(self, own: Callable[[], T], others: list[_Part]) -> list[T]:
        """Make the call `own` on this thread while the helpers take the `others`, and return all results."""
        first = self._first_caller.acquire(blocking=False)
        try:
            if first:  # Nested and concurrent callers would only chase the helpers around.
                self._avoid_this_core()
            for part in others:
                self._parts.put(part)
            return [own(), *[part.result() for part in others]]
        finally:
            for part in others:  # After an error or Ctrl-C, nothing more begins.
                part.claim()
            if first:
                self._first_caller.release()


_pool = functools.cache(_Pool)


def parallel(
    kernel: Callable[[*Arguments, int, int], T], count: int, *args: *Arguments, cost: float = GRAIN
) -> list[T]:
    """Call ``kernel(*args, start, stop)`` on consecutive parts of ``range(count)``, and return the results.

    `cost` is roughly how many values one of the `count` items touches. Small jobs stay on this thread.
    """
    cores = _cores.get() or thread_count()
    threads = min(cores, count, int(count * cost / GRAIN))
    if threads <= 1:
        return [kernel(*args, 0, count)]
    # With a little more to do, this thread finishes last, and need not sleep and be woken in its turn.
    lead = min(int(HEAD_START / cost), count - threads)
    stops = [lead + (count - lead) * part // threads for part in range(1, threads + 1)]
    context = contextvars.copy_context()
    context.run(_cores.set, -(-cores // threads))
    own, *others = (
        functools.partial(context.copy().run, kernel, *args, *span)
        for span in itertools.pairwise([0, *stops])
    )
    return _pool().run(own, [_Part(call) for call in others])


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
