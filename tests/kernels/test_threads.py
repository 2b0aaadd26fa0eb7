import itertools
import multiprocessing
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mfif.kernels.runtime import threads
from mfif.kernels.runtime.threads import parallel

needs_a_pool = pytest.mark.skipif(threads.thread_count() < 2, reason="only one thread")


def together(work):
    """Run ``work(part)`` for parts 0 and 1, which must be on two threads at once."""
    both = threading.Barrier(2, timeout=30)

    def kernel(start, _):
        both.wait()
        return work(start)

    return parallel(kernel, 2)


@given(st.integers(0, 300), st.floats(1, 1e6), st.integers(1, 9))
def test_parts_cover_the_range_in_order(count, cost, cores):
    threads._pool()  # With the machine's own number of threads.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threads, "thread_count", lambda: cores)
        parts = parallel(range, count, cost=cost)
    assert list(itertools.chain(*parts)) == list(range(count))
    assert len(parts) <= cores or count * cost > threads.SLICE
    assert all(parts) or not count


def test_calls_may_nest_and_come_from_several_threads():
    def outer(start, stop):
        return sum(sum(map(sum, parallel(range, size))) for size in range(start, stop))

    with ThreadPoolExecutor(4) as callers:
        totals = list(callers.map(lambda _: sum(parallel(outer, 30)), range(20)))
    assert totals == [sum(sum(range(size)) for size in range(30))] * 20


@needs_a_pool
@pytest.mark.parametrize("failing", [0, 1])
@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_error_reaches_the_caller_and_the_pool_lives_on(failing, error):
    def work(part):
        if part == failing:
            raise error

    with pytest.raises(error):
        together(work)
    assert together(int) == [0, 1]


@needs_a_pool
def test_the_pool_keeps_no_arguments():
    array = np.zeros(2)
    alive = weakref.ref(array)
    parallel(lambda *_: None, 2, array)
    del array
    assert alive() is None


@needs_a_pool
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_child_has_its_own_pool():
    together(int)
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.apply(together, (int,)) == [0, 1]


def test_a_job_that_fills_the_cores_is_not_split_again():
    cores = threads.thread_count()
    assert parallel(lambda *_: parallel(range, 100), cores) == [[range(100)]] * cores
    assert len(parallel(range, cores)) == cores
