"""Axes by position and by name, channels one by one, and several stacks in one array."""

import itertools

import numpy as np
import pytest

import mfif
from tests.fusion.scenes import stripes

QUICK = {"method": "spatial_frequency", "align": False}
FRAMES = stripes(3, (24, 48))[0]
# (Z, Y, X, C): where one channel is sharp, the other is not.
STACK = np.stack([FRAMES, np.roll(FRAMES, 1, axis=0)], axis=-1)
MOVIE = np.stack([STACK, STACK[::-1, ::-1]])


def each_channel(stack, **options):
    return np.dstack([mfif.fuse(stack[..., c], **options) for c in range(stack.shape[-1])])


@pytest.mark.parametrize("method", ["ynet", "lp", "max"])
def test_channels_are_fused_as_if_each_were_alone(method):
    options = {"method": method, "align": False}
    result = mfif.fuse(STACK, full_output=True, **options)
    np.testing.assert_array_equal(result.image, each_channel(STACK, **options), strict=True)
    assert result.index.shape == result.confidence.shape == result.depth().shape == result.image.shape
    np.testing.assert_array_equal(mfif.fuse(iter(STACK), reference=0, **options).shape, result.image.shape)


@pytest.mark.parametrize(
    ("channels", "options", "separate"),
    [
        (2, {}, True),
        (3, {}, False),
        (4, {}, False),
        (5, {}, True),
        (3, {"separate_channels": True}, True),
        (2, {"separate_channels": False}, False),
        (2, {"focus_channel": 1}, False),
    ],
)
def test_colours_share_one_decision(channels, options, separate):
    stack = STACK[..., np.arange(channels) % 2]
    assert mfif.fuse(stack, full_output=True, **QUICK, **options).index.ndim == 2 + separate


@pytest.mark.parametrize("method", ["ynet", "average", "lp"])
@pytest.mark.parametrize("elsewhere", [0, 1], ids=["zeros", "repeated"])
def test_a_channel_of_one_plane_is_kept_whole(method, elsewhere, rng):
    plane = rng.integers(100, 110, FRAMES.shape[1:]).astype(STACK.dtype)
    stack = STACK.copy()
    stack[..., 1] = plane * elsewhere
    stack[0, ..., 1] = plane
    result = mfif.fuse(stack, method=method, align=False, full_output=True)
    np.testing.assert_array_equal(result.image[..., 1], plane)
    np.testing.assert_array_equal(np.choose(result.index[..., 1], stack[..., 1]), plane)
    np.testing.assert_array_equal(result.image[..., 0], mfif.fuse(FRAMES, method=method, align=False))


def test_max_is_the_maximum_projection():
    np.testing.assert_array_equal(mfif.fuse(STACK, method="max", align=False), STACK.max(axis=0), strict=True)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("order", ["ZCYX", "CZYX", "YXZC", "CYXZ", "TZCYX", "TCZYX", "ZTYXC"])
def test_the_result_keeps_the_other_axes_in_their_order(order, lazy):
    source, names = (MOVIE, "TZYXC") if "T" in order else (STACK, "ZYXC")
    array = source.transpose([names.index(axis) for axis in order])
    if lazy:
        array = pytest.importorskip("dask.array").from_array(array)
    result = mfif.fuse(array, axis=order.index("Z"), channel_axis=order.index("C"), full_output=True, **QUICK)
    expected = np.stack([mfif.fuse(stack, **QUICK) for stack in MOVIE])
    expected, names = (expected, "TYXC") if "T" in order else (expected[0], "YXC")
    expected = expected.transpose([names.index(axis) for axis in order if axis != "Z"])
    np.testing.assert_array_equal(np.asarray(result.image), expected, strict=True)
    assert result.index.shape == result.depth().shape == expected.shape
    assert np.shape(result.transforms) == (2,) * ("T" in order) + (3, 3, 3)


def test_a_grey_time_lapse_and_a_list_of_channel_first_frames():
    fused = mfif.fuse(MOVIE[..., 0], axis=1, channel_axis=None, **QUICK)
    np.testing.assert_array_equal(fused, [mfif.fuse(stack[..., 0], **QUICK) for stack in MOVIE])
    fused = mfif.fuse(list(np.moveaxis(STACK, -1, 1)), channel_axis=1, **QUICK)
    np.testing.assert_array_equal(fused, np.moveaxis(mfif.fuse(STACK, **QUICK), -1, 0))
    np.testing.assert_array_equal(
        mfif.fuse(np.moveaxis(FRAMES, 0, -1), axis=-1, **QUICK), mfif.fuse(FRAMES, **QUICK)
    )


def test_progress_counts_the_frames_of_all_stacks():
    calls = []
    mfif.fuse(MOVIE, axis=1, channel_axis=-1, progress=lambda *call: calls.append(call), **QUICK)
    assert calls == list(zip(range(1, 7), itertools.repeat(6)))


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        (np.moveaxis(STACK, -1, 1), {}, "channel_axis=1"),
        (list(np.moveaxis(STACK, -1, 1)), {}, "channel_axis=1"),
        (MOVIE, {}, "axis and channel_axis"),
        (STACK, {"axis": 3, "channel_axis": 3}, "both 3"),
        (STACK, {"axis": 4}, "4 axes"),
        (STACK, {"axis": "z"}, "only an xarray"),
        (STACK, {"separate_channels": True, "focus_channel": 0}, "leave it or separate_channels out"),
    ],
)
def test_no_axis_is_guessed(frames, options, message):
    with pytest.raises(ValueError, match=message):
        mfif.fuse(frames, **QUICK, **options)


def test_an_error_in_one_channel_reaches_the_caller():
    def frames():
        yield STACK[0]
        raise OSError("the camera is gone")

    with pytest.raises(OSError, match="camera is gone"):
        mfif.fuse(frames(), **QUICK)


@pytest.mark.parametrize("lazy", [False, True])
def test_an_xarray_keeps_its_dimensions_coordinates_and_attributes(lazy):
    xr = pytest.importorskip("xarray")
    coords = {"T": [0.0, 2.5], "Z": [0, 0.3, 0.6], "C": ["DAPI", "GFP"], "X": np.arange(48) / 4}
    movie = xr.DataArray(MOVIE, coords, list("TZYXC"), "cells", {"unit": "um"}).transpose(*"TCZYX")
    if lazy:
        pytest.importorskip("dask")
        movie = movie.chunk()
    result = mfif.fuse(movie, full_output=True, **QUICK)
    expected = movie.isel(Z=0, drop=True).copy(
        data=np.stack([mfif.fuse(s, **QUICK) for s in MOVIE]).transpose(0, 3, 1, 2)
    )
    assert (result.image.chunks is not None) == lazy
    xr.testing.assert_identical(result.image, expected)
    assert result.index.dims == result.depth().dims == tuple("TCYX")


def test_an_xarray_says_whether_three_channels_are_colours():
    xr = pytest.importorskip("xarray")
    stack = STACK[..., [0, 1, 1]]
    for dims, labels, separate in [
        ("zyxc", ["DAPI", "GFP", "RFP"], True),
        ("zyxc", list("RGB"), False),
        ("zyxs", None, False),
    ]:
        frames = xr.DataArray(stack, {dims[-1]: labels} if labels else None, list(dims))
        assert mfif.fuse(frames, full_output=True, **QUICK).index.ndim == 2 + separate
    stains = xr.DataArray(stack, {"c": ["RFP", "GFP", "BFP"]}, list("zyxc"))
    assert mfif.fuse(stains, full_output=True, **QUICK).index.ndim == 3


def test_an_xarray_s_axes_can_be_named():
    xr = pytest.importorskip("xarray")
    frames = xr.DataArray(FRAMES, dims=["time", "y", "x"])
    with pytest.raises(ValueError, match="name the one for focus"):
        mfif.fuse(frames, **QUICK)
    np.testing.assert_array_equal(mfif.fuse(frames, axis="time", **QUICK), mfif.fuse(FRAMES, **QUICK))
