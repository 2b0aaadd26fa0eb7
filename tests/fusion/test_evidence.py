"""What the whole stack tells that two frames cannot: holes, depth between frames, confidence and spots."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import mfif
from mfif.core.frames import read_frames
from mfif.core.source import as_source
from mfif.fusion._evidence import Evidence
from mfif.fusion._focus_curve import Cells, FocusCurve
from mfif.kernels.fusion.fold import begin
from mfif.kernels.runtime.backend import CPU
from tests.fusion.scenes import stripes, texture
from tests.fusion.test_ynet import confocal, defocus, photograph


def fuse(frames, **options):
    return mfif.fuse(frames, align=False, full_output=True, **options)


def concluded(frames, chosen):
    """Return what the evidence makes of a fold that took all of frame `chosen`."""
    first, *others = read_frames(as_source(frames), chosen)
    evidence = Evidence(first, Cells(CPU, first.pixels.shape, 1, np.ones(1, "f")), maps=True, project=True)
    for frame in others:
        evidence.add(frame)
    return evidence.conclude(begin(CPU, first.pixels, chosen, True), 40, None)


@pytest.mark.parametrize("seed", range(3))
def test_a_hole_is_filled_from_the_sharp_frame(seed):
    sharp = 0.4 + 0.2 * texture((96, 128), seed)
    frames = photograph([defocus(sharp, radius) for radius in (6, 0, 3)])
    fused = concluded(frames, 0)
    assert (fused.index == 1).mean() > 0.98
    np.testing.assert_array_equal(fused.image[..., 0], np.choose(fused.index, frames))


@pytest.mark.parametrize("seed", range(3))
def test_noise_and_another_surface_overrule_nothing(seed):
    flat = np.full((96, 128), 0.3)
    assert not concluded(photograph([flat] * 12, 1 + 3 * seed), 0).index.any()
    assert not concluded(photograph([flat, 0.4 + 0.2 * texture((96, 128), seed)]), 0).index.any()


@given(order=st.permutations(range(6)))
def test_the_evidence_does_not_depend_on_the_order(order):
    measures = np.random.default_rng(0).random((6, 5, 7), np.float32) + 0.1
    curves = []
    for first, *others in order, range(6):
        curves.append(FocusCurve(first, measures[first]))
        for number in others:
            curves[-1].add(number, measures[number])
    np.testing.assert_array_equal(curves[0].depth(), curves[1].depth())
    np.testing.assert_array_equal(curves[0].frame, measures.argmax(0))
    np.testing.assert_array_equal(curves[0].floor, measures.min(0))


def test_the_projections_are_the_frames_extremes_and_mean(rng):
    frames = rng.integers(256, size=(40, 9, 14), dtype=np.uint8)
    _, darkest, brightest, mean, _, _ = concluded(frames, 3).restorable.candidates
    np.testing.assert_array_equal([darkest[..., 0], brightest[..., 0]], [frames.min(0), frames.max(0)])
    np.testing.assert_allclose(mean[..., 0] / 256, frames.mean(0), atol=0.02)


def test_texture_that_restoration_smoothed_comes_back_and_noise_does_not():
    sharp = texture((96, 192))
    sharp[:, 96:] = 0.5
    frames = photograph([defocus(sharp, radius) for radius in (6, 0, 3)], 2)
    fused = concluded(frames, 1)
    smooth = ndimage.gaussian_filter(fused.image, (2, 2, 0))
    restored = smooth.copy()
    fused.restorable.keep_detail(restored, fused.image)
    np.testing.assert_array_equal(restored[:, :72], fused.image[:, :72])
    np.testing.assert_array_equal(restored[:, 140:], smooth[:, 140:])


def at_depth(sharp, depth, count=7):
    return photograph([ndimage.gaussian_filter(sharp, np.hypot(0.6, depth - z)) for z in range(count)], 0.5)


@pytest.mark.parametrize("depth", [2.0, 2.2, 3.45, 3.7])
def test_depth_lies_between_the_frames(depth):
    assert abs(fuse(at_depth(texture((80, 80)), depth)).depth() - depth).mean() < 0.05


def test_a_bare_patch_has_no_confidence_and_the_depth_around_it():
    sharp = texture((160, 160))
    sharp[40:120, 40:120] = 0.5
    result = fuse(at_depth(sharp, 4.3))
    assert result.confidence[65:95, 65:95].max() < 0.2
    assert result.confidence[:30].mean() > 0.9
    assert abs(result.depth()[65:95, 65:95] - 4.3).max() < 0.5


def test_identical_frames_have_no_confidence_and_a_finite_depth():
    result = fuse([stripes(2)[0][0]] * 3)
    assert not result.confidence.any()
    assert np.isfinite(result.depth()).all()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("sigma", "peak"), [(1, 60), (2, 150), (3, 2000)])
def test_spots_keep_their_peak(seed, sigma, peak):
    frames, spots = confocal(seed, sigma, peak)
    result = fuse(frames, blend=False)
    assert (result.image[spots[1:]] - 110.0).sum() > 0.95 * (frames[spots] - 110.0).sum()
    np.testing.assert_array_equal(result.image, np.choose(result.index, frames))


def test_each_device_finds_the_same_spots(network_device):
    frames = confocal(0)[0][:, 8:40, 8:40]
    frames = frames[frames.max((1, 2)).argsort()[[0, -1, 1]]]
    result, expected = fuse(frames, device=network_device), fuse(frames)
    assert result.image.max() == frames.max()
    np.testing.assert_allclose(result.image, expected.image, atol=1)
    np.testing.assert_allclose(result.depth(), expected.depth(), atol=0.01)
