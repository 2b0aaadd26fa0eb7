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
from typing import Generic, TypeVar, TypeVarTuple, cast

from mfif.kernels.runtime.cores import thread_count

__all__ = ["GRAIN", "check_wanted", "interruptible", "parallel", "read_ahead", "thread_count"]

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

# Handing work to another thread costs about as much as one cheap pass over this many values.
GRAIN = 100_000
HEAD_START = 50_000  # The values that the calling thread gets through while another wakes.
SLICE = 2000 * GRAIN  # Ctrl-C waits while a kernel runs, so no call gets more values: about 0.1 s of work.

# Within a part, its share of the cores. Splitting it further would only repeat the work at the seams.
_cores = contextvars.ContextVar("cores", default=0)
# Within a part, a list for each call around it, which is emptied when that call stops waiting.
_wanted = contextvars.ContextVar[tuple[list[bool], ...]]("wanted", default=())


class _Cancelled(BaseException):
    """Ends a part whose caller has stopped waiting for it."""


class _Part(Generic[T]):
    """A call that the first thread to claim it makes. It is lighter than a future."""

    def __init__(self, call: Callable[[], T]) -> None:
        self._unclaimed = [call]
        self._outcome: SimpleQueue[tuple[T | None, BaseException | None]] = SimpleQueue()

    def claim(self) -> Callable[[], T] | None:
        """Return the call, unless another thread has taken it."""
        try:
            return self._unclaimed.pop()
        except IndexError:
            return None

    def help(self) -> None:
        """Make the call for the thread that asks for its `result`."""
        if call := self.claim():
            outcome: tuple[T | None, BaseException | None]
            try:
                outcome = call(), None
            except BaseException as error:
                outcome = None, error
            del call  # Its arrays may be large, and the caller is about to allocate more.
            self._outcome.put(outcome)

    def result(self) -> T:
        """Return the call's result, or raise its error."""
        # Taking back what a busy pool has not begun keeps nested and concurrent calls from waiting.
        if call := self.claim():
            return call()
        value, error = self._outcome.get()
        if error is not None:
            raise error
        return cast(T, value)


class _Pool:
    """Helping threads, and the queue that they serve."""

    def __init__(self) -> None:
        self._parts: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._helpers = [self._start_helper() for _ in range(thread_count() - 1)]
        self._this_core = ctypes.PyDLL(None).sched_getcpu if sys.platform == "linux" else None
        self._avoided = None
        self._first_caller = threading.RLock()  # Its owner still gets it if Ctrl-C skips a release.

    def _start_helper(self) -> int:
        def serve() -> None:
            while True:
                self._parts.get()()

        helper = threading.Thread(target=serve, name="mfif", daemon=True)
        helper.start()
        return helper.native_id or 0

    def _avoid_this_core(self) -> None:
        # Linux may wake a thread on the waker's core, and leave the two there for seconds beside an idle one.
        if self._this_core and (core := self._this_core()) != self._avoided:
            self._avoided = core
            with contextlib.suppress(OSError):  # There is no other core, or a sandbox forbids it.
                for helper in self._helpers:
                    os.sched_setaffinity(helper, os.sched_getaffinity(0) - {core})

    def run(self, own: Callable[[], T], others: list[_Part[T]]) -> list[T]:
        """Make the call `own` on this thread while the helpers take the `others`, and return all results."""
        first = self._first_caller.acquire(blocking=False)
        try:
            if first:  # Nested and concurrent callers would only chase the helpers around.
                self._avoid_this_core()
            for part in others:
                self._parts.put(part.help)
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
    A thread takes a long job in several parts, so that it can be stopped.
    """
    cores = _cores.get() or thread_count()
    threads = min(cores, count, int(count * cost / GRAIN))

    def call(start: int, stop: int) -> T:
        return kernel(*args, start, stop)

    if threads <= 1:
        return _in_slices(call, cost, 0, count)
    # With a little more to do, this thread finishes last, and need not sleep and be woken in its turn.
    lead = min(int(HEAD_START / cost), count - threads)
    stops = [lead + (count - lead) * part // threads for part in range(1, threads + 1)]
    context, wanted = contextvars.copy_context(), [True]
    context.run(_cores.set, -(-cores // threads))
    context.run(_wanted.set, (*_wanted.get(), wanted))
    own, *others = (
        functools.partial(context.copy().run, _in_slices, call, cost, start, stop)
        for start, stop in itertools.pairwise([0, *stops])
    )
    try:
        return [
            result for results in _pool().run(own, [_Part(call) for call in others]) for result in results
        ]
    finally:
        wanted.clear()


def _in_slices(call: Callable[[int, int], T], cost: float, start: int, stop: int) -> list[T]:
    size = max(int(SLICE / max(cost, 1)), 1)
    results = []
    for first in range(start, stop, size) or [start]:
        check_wanted()
        span = first, min(first + size, stop)
        results.append(call(*span) if cost <= SLICE else interruptible(call, *span))
    return results


def check_wanted() -> None:
    """Within a part, end it if its caller has stopped waiting, after Ctrl-C or another part's error."""
    if not all(_wanted.get()):
        raise _Cancelled


def interruptible(kernel: Callable[[*Arguments], T], *args: *Arguments) -> T:
    """Make a long call that cannot be split. Ctrl-C ends the wait at once, and the call runs out unheeded."""
    if threading.current_thread() is not threading.main_thread():
        return kernel(*args)
    context, wanted = contextvars.copy_context(), [True]
    context.run(_wanted.set, (*_wanted.get(), wanted))
    part = _Part(functools.partial(context.run, kernel, *args))
    thread = threading.Thread(target=part.help, name="mfif", daemon=True)
    try:
        thread.start()
        while thread.is_alive():
            thread.join(0.1)  # On Windows, Ctrl-C does not end an endless wait.
    finally:
        wanted.clear()
    return part.result()


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """Yield `items`, producing each on another thread while the caller works on the one before."""
    with ThreadPoolExecutor(1, thread_name_prefix="mfif-ahead") as reader:
        pending = reader.submit(list, itertools.islice(items, 1))
        while ready := pending.result():
            pending = reader.submit(list, itertools.islice(items, 1))
            yield ready.pop()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
