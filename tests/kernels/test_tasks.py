"""The queue of tasks that threads share, and the memory that is kept between calls."""

import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mfif
from mfif.kernels.runtime import scratch, tasks, threads
from mfif.kernels.runtime.jit import exact_kernel
from mfif.kernels.runtime.tasks import NO_MORE, finish, in_stages, take


@exact_kernel
def add_to_the_stage_before(table, queue, limit):
    while True:
        stage, task = take(queue, limit)
        if stage < 0:
            return stage == NO_MORE
        before = 0
        for row in range(stage):
            for column in range(table.shape[1]):
                before += table[row, column] > 0
        table[stage, task] += 1 + before
        finish(queue)


@given(st.lists(st.integers(0, 2000), min_size=1, max_size=9), st.integers(1, 4))
def test_each_task_runs_once_and_after_the_stages_before(sizes, cores):
    threads._pool()
    table = np.zeros((len(sizes), 2000), int)
    with pytest.MonkeyPatch.context() as patch:
        for module in threads, tasks:
            patch.setattr(module, "thread_count", lambda: cores)
        in_stages(lambda: functools.partial(add_to_the_stage_before, table), sizes, 1e7)
    for stage, size in enumerate(sizes):
        assert table[stage].tolist() == [1 + sum(sizes[:stage])] * size + [0] * (2000 - size)


def test_scratch_arrays_are_aligned_apart_and_reused():
    with scratch.scratch((3, 5), (0,), (17,)) as first, scratch.scratch((3, 5)) as (nested,):
        assert [array.ctypes.data % 64 for array in (first[0], first[2], nested)] == [0, 0, 0]
        assert not any(np.shares_memory(first[0], other) for other in (first[2], nested))
    with scratch.scratch((2,)) as (again,):
        assert np.shares_memory(again, first[0])


@pytest.mark.parametrize("name", ["domain_transform", "fast_global_smoother"])
def test_what_scratch_held_before_does_not_matter(name, rng):
    image = rng.integers(0, 256, (37, 53, 3), np.uint8)
    expected = getattr(mfif.filters, name)(image, 20, 0.5)
    scratch._spare[0][:] = np.nan
    np.testing.assert_array_equal(getattr(mfif.filters, name)(image, 20, 0.5), expected)
