"""A second process compiles the very kernels that a first run will need."""

import logging
import subprocess

import numba
import numpy as np
import pytest

import mfif
from mfif.jobs import Job, _compile_ahead
from mfif.kernels.runtime import jit
from tests.fusion.scenes import stripes


def job(frames, **options):
    return Job(mfif.io.Stack.of_arrays(frames, mfif.io.Metadata(), "frames"), options=options)


@pytest.mark.parametrize(("count", "shape"), [(2, (120, 130, 3)), (4, (120, 130, 3)), (4, (120, 130))])
def test_the_dry_run_finds_every_kernel_of_the_method(count, shape, monkeypatch):
    work, compiled, called = job(stripes(count, shape)[0], align=False), set(), set()
    monkeypatch.setattr(jit.Call, "compile", lambda call: compiled.add(call))
    _compile_ahead.compile_kernels(*_compile_ahead.blank_job(work))
    run = jit._Kernel.__call__

    def noted(kernel, *args):
        called.add(jit.Call(kernel, tuple(map(numba.typeof, args))))
        return run(kernel, *args)

    monkeypatch.setattr(jit._Kernel, "__call__", noted)
    mfif.fuse(work.stack, align=False, full_output="report")
    assert len(called) >= 3
    assert called == compiled


def test_the_helper_starts_once_at_a_miss_and_fills_the_cache(tmp_path, monkeypatch, caplog):
    helpers, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *args, **kw: helpers.append(start(*args, **kw)) or helpers[-1]
    )
    monkeypatch.setattr(_compile_ahead, "thread_count", lambda: 2)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    caplog.set_level(logging.INFO, "mfif.compile")
    with _compile_ahead.compiling_ahead(job(np.zeros((2, 9, 9), np.float32), method="average")):
        assert not helpers
        for _ in range(2):
            logging.getLogger("mfif.compile").info("compiling")
        (helper,) = helpers
        assert helper.wait(100) == 0
    assert list(tmp_path.rglob("value_check.*.nbc"))
