"""Without evidence of motion or flicker, frames pass through as they are."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mfif
from mfif.alignment import aligned
from mfif.core.frames import read_frames
from mfif.core.source import Source, as_source
from tests.alignment import still
from tests.alignment.stacks import defocus, develop, swaying, texture, tilted

Y, X = np.indices((120, 160))[..., None]


def untouched(frames):
    given = list(read_frames(as_source(frames)))
    return all(
        after.pixels is before.pixels
        for before, after in zip(given, aligned(iter(given), as_source(frames)), strict=True)
    )


@pytest.mark.parametrize("count", [2, 5, 40])
def test_registered_stack(count):
    assert untouched(tilted(count)[0])


def test_the_default_then_equals_no_alignment():
    frames = tilted(4)[0]
    np.testing.assert_array_equal(mfif.fuse(frames), mfif.fuse(frames, align=False))


@pytest.mark.parametrize("gamma", [1, 2.2])
@pytest.mark.parametrize("count", [2, 8])
@pytest.mark.parametrize("brightness", [0.8, 2])
def test_a_disc_that_spreads_on_a_dark_ground(gamma, count, brightness):
    scene = np.where(np.hypot(Y - 55, X - 90) < 30, brightness, 0.01)
    assert untouched([develop(defocus(scene, radius), gamma) for radius in np.linspace(0, 10, count)])


@pytest.mark.parametrize("count", [2, 9])
def test_a_bead_that_grows_with_its_blur(count):
    sigmas = np.linspace(3, 6, count)
    assert untouched(
        [np.exp(-((Y - 50) ** 2 + (X - 70) ** 2) / (2 * sigma**2)) / sigma**2 for sigma in sigmas]
    )


def test_blur_that_brightens_encoded_values():
    scene = np.where(texture(0, (120, 160), 1) > 0.5, 0.9, 0.01)
    frames = [develop(defocus(scene, radius)) for radius in (0, 7)]
    assert frames[1].mean() > 1.1 * frames[0].mean()
    assert untouched(frames)


@pytest.mark.parametrize("side", [3, 4, 6, 8, 12])
def test_a_bar_before_checks_whose_contrast_reverses(side):
    bar, checks = 1.0 * (abs(X - 70) < 12), 0.1 + 0.8 * ((Y // side + X // side) % 2)
    scene = bar * (0.45 + 0.1 * texture(0, (120, 160), 1))
    frames = [defocus(scene, k) + (1 - defocus(bar, k)) * defocus(checks, 7 - k) for k in range(8)]
    assert untouched(frames)


@pytest.mark.parametrize(("period", "radius"), [(5, 4), (8, 6), (11, 4), (15, 5)])
def test_checks_that_are_sharp_in_opposite_halves(period, radius):
    checks = 0.1 + 0.8 * ((Y // period + X // period) % 2)
    soft = defocus(checks, radius)
    assert untouched([np.where(X < 80, checks, soft), np.where(X < 80, soft, checks)])


@pytest.mark.parametrize("make", [still.pattern, still.shapes])
def test_patterns_and_plain_shapes(make):
    assert [seed for seed in range(60) if not untouched(make(seed))] == []


def test_confocal_slices():
    assert [seed for seed in range(16) if not untouched(still.sections(seed))] == []


def test_burnt_out_shapes_beside_a_frame_that_is_all_blur():
    def pair(seed):
        light = np.where(texture(seed, (20, 20), 1) > 0.5, 4, 0.1).repeat(10, 0).repeat(10, 1)
        light = light * texture(seed, (200, 200), 1)
        return [develop(defocus(light, radius)) for radius in (22, 0)]

    assert [seed for seed in range(60) if not untouched(pair(seed))] == []


def test_a_still_subject_before_a_background_that_sways():
    assert [seed for seed in range(10) if not untouched(swaying(seed)[0])] == []


def test_values_from_a_stage_are_never_rescaled():
    frames = tilted(5, channels=1, flicker=0.5)[0]
    assert not untouched(frames)
    assert untouched(Source(frames, 5, from_stage=True))


@pytest.mark.parametrize(("shake", "moved"), [(0.1, False), (4, True)])
def test_a_stage_is_moved_only_on_overwhelming_evidence(shake, moved, rng):
    frames = [
        frame + rng.normal(0, 4, frame.shape) for frame in tilted(3, channels=1, blur=2, shake=shake)[0]
    ]
    assert untouched(Source(frames, 3, from_stage=True)) != moved


def test_real_fluorescence_as_files_and_as_arrays(data):
    for path in sorted(data.glob("microscopy/fluorescence/*.tif")):
        stack = mfif.io.open_stack(path)
        array = np.array(list(stack))
        channels = np.moveaxis(array, -1, 0) if array.ndim == 4 else []
        assert all(map(untouched, [stack, array, *channels])), path.name


@given(st.integers(1, 70), st.integers(1, 70), st.integers(1, 4), st.integers(0, 99))
def test_unrelated_noise(height, width, channels, seed):
    assert untouched(np.random.default_rng(seed).integers(0, 256, (3, height, width, channels), np.uint8))


@pytest.mark.parametrize("levels", [(0, 0), (7, 7), (0, 255), (100, 50, 200)])
def test_constant_frames(levels):
    assert untouched([np.full((64, 80), level, np.uint8) for level in levels])


def test_ramps():
    assert untouched([(X + Y).astype(np.uint16)] * 3)


def test_detail_beside_a_blank_frame():
    frames = [texture(0, (120, 160)), np.full((120, 160, 3), 0.5)]
    assert untouched(frames)
    assert untouched(frames[::-1])


@pytest.mark.parametrize("pattern", ["pairs/lytro/{:02}_?.jpg", "pairs/mfi-whu/{:03}_[ab].jpg"])
def test_registered_benchmark_pairs(data, pattern):
    for number in range(1, 21):
        assert untouched([mfif.io.imread(path) for path in sorted(data.glob(pattern.format(number)))])


def test_an_unknown_mode_is_refused():
    with pytest.raises(ValueError, match="align is 'yes'"):
        mfif.fuse(np.zeros((2, 8, 8)), align="yes")
