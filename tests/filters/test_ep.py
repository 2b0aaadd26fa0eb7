"""The `ep` fusion method with each filter. The standard tests of the methods cover its default."""

import numpy as np
import pytest

import mfif
from tests.fusion.scenes import psnr, stripes

FRAMES, TRUTH, LABELS = stripes(3)


def ep(**options):
    return mfif.fuse(FRAMES, method="ep", align=False, full_output=True, **options)


@pytest.mark.parametrize("name", mfif.filters.__all__)
def test_every_filter_finds_the_sharp_frame(name):
    result = ep(filter=name)
    assert np.mean(result.index == LABELS) > 0.95
    assert psnr(result.image, TRUTH) > psnr(FRAMES.mean(axis=0), TRUTH) + 6


def test_settings_reach_the_filter():
    untouched = ep(filter="domain_transform", mode="normalised", sigma_s=0.1)
    assert np.mean(untouched.index == LABELS) < np.mean(ep(filter="domain_transform").index == LABELS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"filter": "median"}, "filter is 'median'; choose from bilateral"),
        ({"sigma_s": 3}, "no option 'sigma_s'; it takes radius, eps"),
        ({"radius": 0}, "radius is 0"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ep(**options)


def test_tiles_agree_with_the_whole():
    da = pytest.importorskip("dask.array", reason="the dask extra is not installed")
    frames = da.from_array(FRAMES, (1, 48, 64))
    tiled = mfif.fuse(frames, method="ep", align=False, filter="bilateral")
    np.testing.assert_array_equal(tiled.compute(), ep(filter="bilateral").image)
    with pytest.raises(ValueError, match="l0_smoothing cannot be run tile by tile"):
        mfif.fuse(frames, method="ep", align=False, filter="l0_smoothing")
