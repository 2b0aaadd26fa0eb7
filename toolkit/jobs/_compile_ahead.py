"""Shortens the first run: while it compiles alignment's kernels, a second process compiles the method's.

That process learns which they are from a dry run on blank frames, and leaves its results in the cache.
"""

import contextlib
import dataclasses
import logging
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import mfif
from mfif.core.source import Source, as_source
from mfif.fusion import find_method
from mfif.jobs._job import Job
from mfif.kernels.runtime.threads import thread_count

SIDE = 96  # Of the blank frames, in pixels: large enough for every stage to run
Settings = dict[str, Any]

_HELPER = "import pickle, sys; function, *arguments = pickle.load(sys.stdin.buffer); function(*arguments)"


@contextlib.contextmanager
def compiling_ahead(job: Job) -> Iterator[None]:
    """Start the second process as soon as a kernel is missing from the cache, and end it with the block."""
    log = logging.getLogger("mfif.compile")
    with contextlib.ExitStack() as cleanup:

        def start() -> None:
            with contextlib.suppress(OSError):  # Without the helper, the run only takes longer.
                command, quiet = [sys.executable, "-P", "-c", _HELPER], subprocess.DEVNULL
                helper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet)
                cleanup.callback(helper.wait)
                cleanup.callback(helper.kill)
                assert helper.stdin
                with helper.stdin as pipe:
                    pickle.dump((compile_kernels, *blank_job(job)), pipe)

        if thread_count() > 1 and job.options.get("device") != "cuda":
            listener = _Once(start)
            log.addHandler(listener)
            cleanup.callback(log.removeHandler, listener)
        yield


class _Once(logging.Handler):
    def __init__(self, action: Callable[[], None]) -> None:
        super().__init__()
        self._actions = [action]

    def emit(self, record: logging.LogRecord) -> None:
        while self._actions:
            self._actions.pop()()


def blank_job(job: Job) -> tuple[Source, tuple[int, ...], np.dtype, Settings]:
    """Return the arguments of `compile_kernels` for a job."""
    count, _, _, *channels = job.stack.shape
    source = dataclasses.replace(
        as_source(job.stack), frames=(), count=min(count, 3), names=(), decodes=False
    )
    sized = find_method(str(job.options.get("method", "ynet"))).sized_options(job.stack.shape[1:])
    options = {**sized, **job.options, "align": False, "reference": None, "crop": False}
    return source, (min(count, 3), SIDE, SIDE, *channels), job.stack.dtype, options


def compile_kernels(source: Source, shape: tuple[int, ...], dtype: np.dtype, options: Settings) -> None:
    """Compile the kernels that fusing frames of this kind would call."""
    from mfif.kernels.runtime.jit import dry_run

    # No kernel runs, so a stage may stumble over what one should have computed. The calls until then count.
    with dry_run() as calls, contextlib.suppress(Exception), np.errstate(all="ignore"):
        mfif.fuse(dataclasses.replace(source, frames=np.zeros(shape, dtype)), full_output="report", **options)
    # The first process takes them in order. The two meet at a short one, so little is compiled twice.
    longest = max(calls, key=lambda call: call.size())
    for call in longest, *reversed(calls):
        call.compile()
