"""Side-by-side timing. Each `bench_*.py` has a `cases()` that yields `Case`s."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple


class Case(NamedTuple):
    name: str
    ours: Callable
    peer: Callable | None = None
    peer_name: str = ""
    target: float = 1.0
    """The least that the peer's time over ours should be."""
    rest: float = 0.0
    """The seconds of sleep before each call."""

    def rested(self, target):
        """Return the case as single calls, as in a notebook: caches have cooled, and threads sleep."""
        return self._replace(name=f"{self.name} after a rest", target=target, rest=0.02)


def race(*contenders, seconds=1.0, rounds=3, rest=0.0):
    """Return each contender's median time. They take turns, so a busy machine slows them alike."""
    for contender in contenders:
        contender()
    times = [[] for _ in contenders]
    deadline = time.perf_counter() + seconds
    while len(times[0]) < rounds or time.perf_counter() < deadline:
        for contender, taken in zip(contenders, times, strict=True):
            if rest:
                time.sleep(rest)
            start = time.perf_counter()
            contender()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in times]
