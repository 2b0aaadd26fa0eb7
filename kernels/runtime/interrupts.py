"""Keeps Ctrl-C a `KeyboardInterrupt` when it arrives inside Numba."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

_deferred: list[Callable[[], object]] = []


@contextlib.contextmanager
def deferred_interrupts() -> Iterator[None]:
    """Hold Ctrl-C back until `handle_deferred` or the end. LLVM's callbacks would swallow its exception."""
    handler = signal.getsignal(signal.SIGINT)
    if not _on_main_thread() or not callable(handler) or handler.__module__ == __name__:
        yield
        return
    signal.signal(signal.SIGINT, lambda number, frame: _deferred.append(lambda: handler(number, frame)))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        handle_deferred()


def handle_deferred() -> None:
    """Handle a Ctrl-C that was held back."""
    if _deferred and _on_main_thread():
        handle = _deferred[0]
        _deferred.clear()
        handle()


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def interrupt_behind(error: BaseException) -> BaseException | None:
    """Return the `KeyboardInterrupt` or `SystemExit` that a `SystemError` hides.

    A kernel that returns arrays runs Python code to do so. A signal's handler runs there, and Numba
    overlooks its exception.
    """
    cause: BaseException | None = error
    while isinstance(cause, SystemError):
        cause = cause.__cause__
    return None if isinstance(cause, Exception) else cause
