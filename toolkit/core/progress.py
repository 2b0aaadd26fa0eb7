"""The progress bar of long runs."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress(total: int, unit: str, quiet: bool = False) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each step. A bar appears once the run has proved long."""
    # A log file gets a line now and then. A short run does not even pay for importing tqdm.
    delay, interval = (1, 0.1) if sys.stderr.isatty() else (5, 10)
    due = time.monotonic() + delay
    done, bar = 0, None

    def advance() -> None:
        nonlocal done, bar
        done = min(done + 1, total)
        if bar is not None:
            bar.update(done - bar.n)
        elif not quiet and time.monotonic() > due:
            from tqdm import tqdm

            bar = tqdm(total=total, initial=done, unit=unit, mininterval=interval)

    try:
        yield advance
    finally:
        if bar is not None:
            bar.close()
