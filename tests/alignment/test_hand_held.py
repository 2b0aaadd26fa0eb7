"""Perspective and parallax are corrected where that verifies better than a similarity."""

import numpy as np
import pytest

import mfif
from tests.alignment.stacks import corner_error, psnr, resampled, swaying, tilted

SHAPE = 180, 240
Y, X = np.indices(SHAPE)
INNER = np.s_[16:-16, 16:-16]


@pytest.mark.parametrize("seed", range(3))
def test_a_turning_camera_gets_a_homography(seed):
    rng, frames = np.random.default_rng(seed), list(tilted(5, SHAPE, blur=4)[0])
    transforms = np.tile(np.eye(3), (5, 1, 1))
    for k in 0, 1, 3, 4:
        transforms[k, 2, :2], transforms[k, :2, 2] = rng.normal(0, 1e-4, 2), rng.normal(0, 2, 2)
        x, y, w = np.tensordot(np.linalg.inv(transforms[k]), [X, Y, 1 + 0 * X], 1)
        frames[k] = resampled(frames[k], x / w, y / w)
    result = mfif.align(frames)
    assert corner_error(result.transforms, transforms, SHAPE) < 0.5
    assert any("perspective" in record.done for record in result.report)


def test_parallax_gets_a_local_warp():
    frames, _, truth = tilted(5, SHAPE, blur=4)
    near = np.exp(-((X - 90) ** 2 + (Y - 80) ** 2) / 50**2)
    moved = [resampled(frame, X + (k - 2) * (1 + 1.5 * near), Y) for k, frame in enumerate(frames)]
    result = mfif.fuse(moved, method="gfdf", full_output=True)
    assert all("local warp" in result.report[k].done for k in (0, 1, 3, 4))
    assert psnr(result.image[INNER], truth[INNER]) > 38


def test_a_similarity_gets_neither():
    report = mfif.align(tilted(7, breathing=0.06, shake=2)[0]).report
    assert {name for record in report for name in record.done} == {"motion"}


@pytest.mark.parametrize("seed", range(4))
def test_the_sharp_subject_is_followed_and_not_the_blurred_background(seed):
    frames, transforms = swaying(seed, drift=1.5)
    centre = np.array([80, 60, 1])
    found = mfif.align(frames).transforms @ centre
    assert abs(found / found[:, 2:] - transforms @ centre).max() < 0.4
