"""Dask and Zarr stacks are aligned like any other."""

import numpy as np
import pytest

import mfif
from tests.alignment.stacks import corner_error, psnr, tilted
from tests.alignment.test_faults import GROUND, marked

da = pytest.importorskip("dask.array")
zarr = pytest.importorskip("zarr")

OPTIONS = {"method": "spatial_frequency", "block": 4, "full_output": True}


@pytest.fixture(scope="module")
def frames():
    return np.array(tilted(3, (181, 241), breathing=0.06, shake=3, flicker=0.3)[0])


@pytest.mark.parametrize("crop", [False, True])
@pytest.mark.parametrize("kind", ["zarr", "derived"])
def test_tiles_agree_with_whole_frames(frames, kind, crop):
    store = zarr.create_array({}, data=frames, chunks=(2, 101, 130, 3))
    lazy = mfif.fuse(store if kind == "zarr" else da.from_zarr(store) + 0, crop=crop, **OPTIONS)
    whole = mfif.fuse(frames, crop=crop, **OPTIONS)
    assert min(lazy.image.numblocks[:2]) > 1
    assert psnr(lazy.image.compute(), whole.image + 1e-3) > 50
    assert corner_error(lazy.transforms, whole.transforms, frames.shape[1:]) < 0.01
    assert [record.done.keys() for record in lazy.report] == [record.done.keys() for record in whole.report]


@pytest.mark.parametrize("kind", ["hot pixels", "dust"])
def test_defects_are_removed(kind):
    image = mfif.fuse(da.from_array(marked(0, kind), (9, 120, 115, 3)), **OPTIONS).image.compute()
    assert np.abs(image[GROUND] - 122.7).max() < 10


def test_an_unrelated_frame_is_named_when_the_result_is_computed(frames):
    stack = da.from_array(np.array([*frames, tilted(2, (181, 241), seed=9)[2]]), (1, -1, -1, -1))
    result = mfif.fuse(stack, **OPTIONS)
    with pytest.raises(ValueError, match="frame 3 cannot be aligned"):
        result.image.compute()


def test_a_stack_in_which_no_frames_match_is_fused_as_it_is():
    stack = np.array([tilted(2, seed=seed)[2] for seed in range(3)])
    result = mfif.fuse(da.from_array(stack), **OPTIONS)
    np.testing.assert_array_equal(result.image, mfif.fuse(stack, align=False, **OPTIONS).image)
    assert "unmatched" in result.report[0].notes


def test_dask_still_has_the_private_names_that_order_the_two_passes():
    from dask import _task_spec

    missing = {"Alias", "DataNode", "Task", "TaskRef", "convert_legacy_graph"} - set(dir(_task_spec))
    assert not missing, "Dask has moved what mfif.tiling._ordering imports; mend it, or lower Dask's bound"
