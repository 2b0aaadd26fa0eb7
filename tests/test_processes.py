"""Threads, forked and spawned processes, an install that cannot be written to, and a quiet import."""

import multiprocessing
import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mfif
from tests.fusion.scenes import stripes


def work(seed):
    frames = stripes(3, (300, 400, 3), seed)[0]
    fused = mfif.fuse(frames)
    return mfif.filters.edge_aware(fused), mfif.metrics.q_abf(*frames[:2], fused)


def python(code, **environment):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    result = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=100
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_threads_get_the_same_results():
    seeds = [0, 1, 2] * 3
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(list(pool.map(work, seeds)), [work(seed) for seed in seeds[:3]] * 3)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("start", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_a_child_process_gets_the_same_result(start):
    expected = work(0)  # The parent's threads and sessions exist before the child does.
    with multiprocessing.get_context(start).Pool(1) as pool:
        np.testing.assert_equal(pool.apply_async(work, [0]).get(120), expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_forked_child_exits_cleanly():
    code = """
        import os, sys, numpy as np, mfif
        frames = np.random.default_rng(0).integers(0, 255, (2, 300, 400, 3), np.uint8)
        mfif.fuse(frames, align=False)
        if os.fork() == 0:
            mfif.fuse(frames, align=False)
            sys.exit(7)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert python(code) == "7\n"


def test_works_where_no_folder_can_hold_the_cache():
    code = """
        import numpy as np, mfif
        from numba.core import caching

        def refuse(locator):
            raise PermissionError

        caching._CacheLocator.ensure_cache_path = refuse  # Permissions would not stop a test run as root.
        from mfif.kernels.runtime import value_check as check
        from mfif.kernels.runtime.backend import CPU
        print(check.all_within(CPU, np.ones(9), 2), type(check._all_within.for_python._cache))
    """
    assert python(code) == "True <class 'numba.core.caching.NullCache'>\n"


def test_import_loads_nothing_heavy():
    assert (
        python("import sys, mfif; print({'numba', 'numpy', 'onnxruntime'} & set(sys.modules))") == "set()\n"
    )


def test_processes_that_compile_at_once_keep_their_own_code(tmp_path):
    code = """
        import logging, sys, numpy as np
        from mfif.kernels.runtime.backend import CPU
        from mfif.kernels.runtime.value_check import all_within
        logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="%(message)s")
        print(*(all_within(CPU, np.array([0, 0, 0, 9], dtype), 5) for dtype in "{}"))
    """
    with ThreadPoolExecutor(2) as pool:
        first = pool.map(lambda dtype: python(code.format(dtype), NUMBA_CACHE_DIR=str(tmp_path)), "fd")
    assert all("compiling" in output for output in first)
    assert python(code.format("fd"), NUMBA_CACHE_DIR=str(tmp_path)) == "False False\n"
