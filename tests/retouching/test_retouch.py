import collections
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import mfif
from tests.retouching.scenes import box, fused, noise, unsteady


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32", "float64"])
@pytest.mark.parametrize("channels", [(), (3,), (2,)], ids=["grey", "rgb", "separate"])
def test_a_region_is_the_frames_and_the_rest_is_untouched(dtype, channels):
    frames = noise((3, 40, 50, *channels), dtype)
    fusion = fused(frames)
    before = fusion.image.copy()
    choice = box(before.shape, (5, 30), (10, 40), 2)
    result = mfif.retouch(frames, fusion, choice)

    assert (result.image.shape, result.image.dtype) == (before.shape, before.dtype)
    assert np.array_equal(result.image[7:28, 12:38], frames[2, 7:28, 12:38])
    assert np.array_equal(fusion.image, before)
    for new, old in zip(
        (result.image, result.index, result.confidence, result.depth()),
        (before, fusion.index, fusion.confidence, fusion.depth()),
        strict=True,
    ):
        assert new.dtype == old.dtype
        assert np.array_equal(new[choice < 0], old[choice < 0])
    assert (result.index[choice == 2] == 2).all()
    assert (result.depth()[choice == 2] == 2).all()
    assert result.report[2].share == pytest.approx((result.index == 2).mean())


def levels(*values, shape=(20, 300)):
    frames = np.multiply.outer(values, np.ones(shape))
    return frames, fused(frames, method="average")


def test_the_edge_rises_inside_the_region_but_not_at_the_images_border():
    frames, fusion = levels(-1, 1)
    result = mfif.retouch(frames, fusion, box((20, 300), (0, 20), (126, 300), 1), feather=3)
    np.testing.assert_allclose(result.image[0, 125:131], [0, 0.25, 0.5, 0.75, 1, 1], atol=1e-6)
    assert (result.image[:, 129:] == 1).all()


def test_regions_that_touch_fade_into_each_other_and_not_into_the_old_result():
    frames, fusion = levels(10, 11, -21)
    choice = np.broadcast_to(np.arange(300) >= 128, (20, 300)).astype(int)
    row = mfif.retouch(frames, fusion, choice, feather=4).image[10]
    assert (row[123], row[132]) == (10, 11)
    assert (np.diff(row[123:133]) > 0).all()


@given(seed=st.integers(0, 99), feather=st.sampled_from([0, 1, 2.5, 7, 200]))
def test_tiles_leave_no_seams(seed, feather):
    frames, fusion = levels(-1, 1, shape=(150, 270))
    region = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(150, 270)), 8) > 0
    inside = ndimage.distance_transform_edt(region)
    expected = np.where(inside > feather, 1, inside / (feather + 1))
    result = mfif.retouch(frames, fusion, np.where(region, 1, -1), feather=feather)
    np.testing.assert_allclose(result.image, expected, atol=1e-6)


def test_without_feather_any_map_copies_exactly(rng):
    frames = noise((4, 30, 30, 3), np.uint16)
    choice = rng.integers(4, size=(30, 30))
    result = mfif.retouch(frames, fused(frames), choice, feather=0)
    assert np.array_equal(result.image, np.choose(choice[..., None], frames))


@pytest.mark.parametrize("crop", [False, True])
@pytest.mark.parametrize("number", [0, 2])
def test_the_frame_is_aligned_and_matched_in_tone(number, crop):
    frames, truth = unsteady()
    fusion = fused(frames, align="auto", crop=crop)
    left, top = fusion.transforms[1, :2, 2].astype(int)
    spoiled = fusion.with_arrays(np.zeros_like)
    result = mfif.retouch(frames, spoiled, box(fusion.image.shape, (20, 150), (20, 150), number))
    assert (left > 0) == crop
    assert np.abs(result.image[22:148, 22:148] - truth[top:, left:][22:148, 22:148].astype(int)).mean() < 1


def test_what_a_moved_frame_does_not_cover_is_kept():
    frames, _ = unsteady()
    fusion = fused(frames, align="auto")
    result = mfif.retouch(frames, fusion, np.zeros((200, 200), int))
    assert np.array_equal(result.image[:5], fusion.image[:5])
    assert np.array_equal(result.index[:5], fusion.index[:5])
    assert (result.index[25:, :175] == 0).all()


def test_each_separate_channel_can_have_its_own_choice():
    frames = noise((3, 2, 30, 40))
    fusion = fused(frames, channel_axis=1)
    choice = np.full((2, 30, 40), -1)
    choice[1] = 2
    result = mfif.retouch(frames, fusion, choice, channel_axis=1)
    assert np.array_equal(result.image, [fusion.image[0], frames[2, 1]])
    both = mfif.retouch(frames, fusion, np.ones((30, 40), int), channel_axis=1)
    assert np.array_equal(both.image, frames[1])
    assert (both.depth() == 1).all()


def test_named_axes_are_kept():
    xarray = pytest.importorskip("xarray")
    frames = xarray.DataArray(
        noise((2, 3, 30, 40)), {"c": ["DAPI", "GFP"]}, ("c", "z", "y", "x"), attrs={"a": 1}
    )
    result = mfif.retouch(frames, fused(frames), np.ones((30, 40), int))
    xarray.testing.assert_identical(result.image, frames.isel(z=1))
    assert result.index.dims == result.depth().dims == ("c", "y", "x")


def test_only_chosen_frames_are_read_and_the_result_can_be_retouched_again():
    read = []

    class Watched(collections.UserList):
        def __getitem__(self, number):
            read.append(number)
            return super().__getitem__(number)

    frames = noise((6, 30, 40))
    once = mfif.retouch(Watched(frames), fused(frames), box((30, 40), (0, 10), (0, 40), 4))
    assert read == [4]
    twice = mfif.retouch(frames, pickle.loads(pickle.dumps(once)), box((30, 40), (20, 30), (0, 40), 1))
    assert (twice.depth()[0, 0], twice.depth()[29, 0]) == (4, 1)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"choice": np.full((40, 50), 3)}, ValueError, "value 3, but the frames are numbered 0 to 2"),
        ({"choice": np.full((40, 50), -2)}, ValueError, "value -2"),
        ({"choice": np.full((40, 50), 0.5)}, ValueError, "value 0.5"),
        ({"choice": np.full((40, 50), np.nan)}, ValueError, "value nan"),
        ({"choice": np.ones((40, 50), bool)}, TypeError, "np.where"),
        ({"choice": np.ones((50, 40), int)}, ValueError, r"shape \(50, 40\)"),
        ({"feather": -1}, ValueError, "feather is -1"),
        ({"fusion": noise()[0]}, TypeError, "full_output"),
        ({"frames": noise()[:2]}, ValueError, "2 frames, but 3 were fused"),
        ({"frames": noise(dtype=np.uint16)}, ValueError, "uint16"),
        ({"frames": iter(noise())}, ValueError, "iterator"),
    ],
)
def test_mistakes_are_named(change, error, words):
    arguments = {"frames": noise(), "fusion": fused(noise()), "choice": np.ones((40, 50), int)}
    with pytest.raises(error, match=words):
        mfif.retouch(**arguments | change)


def test_a_time_lapse_is_refused():
    frames = noise((3, 2, 20, 20))
    with pytest.raises(ValueError, match="several stacks"):
        mfif.retouch(frames, fused(frames, channel_axis=None), np.ones((20, 20), int), channel_axis=None)
