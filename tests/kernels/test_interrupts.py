"""Ctrl-C is always a `KeyboardInterrupt`, and ends a long call."""

import signal
import threading

import numba
import numpy as np
import pytest

import mfif
from mfif.kernels.filters import bilateral
from mfif.kernels.runtime import numba_internals, threads
from mfif.kernels.runtime.jit import kernel
from mfif.kernels.runtime.threads import SLICE, interruptible, parallel

pytestmark = pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="this system has no pthread_kill")


def press_ctrl_c():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@kernel
def wait_and_return_arrays(flags):
    flags[0] = 1
    while not flags[1]:
        flags[2] += np.empty(1).size  # An allocation makes the loop read the flag again.
    return np.zeros(3), np.zeros(4)


def test_within_a_kernel_that_returns_arrays():
    wait_and_return_arrays(np.ones(3, int))
    flags = np.zeros(3, int)

    def user():
        while not flags[0]:
            pass
        press_ctrl_c()
        flags[1] = 1

    threading.Thread(target=user).start()
    with pytest.raises(KeyboardInterrupt):
        wait_and_return_arrays(flags)


def test_while_llvm_assembles_a_kernel(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    pressed, double = [], kernel(lambda x: 2 * x)

    def assembled(library, value):  # LLVM sets this from a callback, in which an exception would be lost.
        vars(library)["_compiled"] = value
        if value and not pressed:
            pressed.append(press_ctrl_c())

    hook = property(lambda library: vars(library).get("_compiled", False), assembled)
    monkeypatch.setattr(numba_internals._Library, "_compiled", hook, raising=False)
    with pytest.raises(KeyboardInterrupt):
        double(2)
    assert double(2) == 4
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("cores", [1, 2])
def test_a_long_job_ends_after_the_parts_in_hand(cores, monkeypatch):
    threads._pool()
    monkeypatch.setattr(threads, "thread_count", lambda: cores)
    begun, stopped = [], threading.Event()

    def part(start, stop):
        begun.append(stop - start)
        if start == 0:
            press_ctrl_c()
        stopped.wait(30)

    with pytest.raises(KeyboardInterrupt):
        parallel(part, 1000, cost=SLICE / 10)
    stopped.set()
    parallel(range, 2)
    assert sum(begun) <= 10 * cores


@pytest.mark.parametrize("call", [interruptible, lambda work: parallel(work, 1, cost=10 * SLICE)])
def test_a_call_that_cannot_be_split_is_left_behind(call):
    release, ended = threading.Event(), threading.Event()

    def work(*_):
        press_ctrl_c()
        release.wait(30)
        ended.set()

    with pytest.raises(KeyboardInterrupt):
        call(work)
    assert not ended.is_set()
    release.set()


def test_a_wide_bilateral_filter_runs_in_small_parts(monkeypatch):
    rows = []
    monkeypatch.setattr(bilateral, "_band", lambda *args: rows.append(args[-1] - args[-2]))
    mfif.filters.bilateral(np.zeros((460, 460), np.uint8), 300, 0.1)
    assert sum(rows) == 460
    assert max(rows) * 460 * np.pi * 450**2 < 1e9
