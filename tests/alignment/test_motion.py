"""Stacks that move are registered, and frames that cannot be are named."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import mfif
from mfif.alignment import aligned
from mfif.core.frames import read_frames
from mfif.core.source import as_source
from tests.alignment import stacks
from tests.alignment.stacks import corner_error, psnr, tilted

UNSTEADY = {"breathing": 0.06, "shake": 1.5, "flicker": 0.3}
SHAPE = 120, 160


@pytest.fixture(scope="module")
def unsteady():
    return tilted(9, **UNSTEADY)


def test_corners_land_within_a_fraction_of_a_pixel(unsteady):
    frames, transforms, _ = unsteady
    result = mfif.align(frames)
    assert result.reference == 4
    assert corner_error(result.transforms, transforms, SHAPE) < 0.15


def test_an_unsteady_stack_fuses_nearly_as_well_as_a_still_one(unsteady):
    frames, _, truth = unsteady
    area = mfif.align(frames).area  # Outside it, the frame that was sharp saw nothing.
    results = mfif.fuse(frames, crop=True), mfif.fuse(tilted(9)[0])[area]
    moved, still = (psnr(result, truth[area]) for result in results)
    assert moved > still - 1.5


@given(st.floats(0.9, 1.1), st.floats(-0.2, 0.2), st.tuples(st.floats(-30, 30), st.floats(-20, 20)))
def test_large_motion_with_opposite_halves_sharp(scale, angle, shift):
    sharp = stacks.texture(1, (184, 224), 1) ** 2.2
    soft, left = stacks.defocus(sharp, 4), (np.arange(224) < 112)[:, None]
    transforms = np.array([stacks.similarity(SHAPE, scale, angle, shift), np.eye(3)])
    scenes = np.where(left, sharp, soft), np.where(left, soft, sharp)
    frames = [stacks.develop(image) for image in map(stacks.photograph, scenes, transforms)]
    assert corner_error(mfif.align(frames, always=True).transforms, transforms, SHAPE) < 0.3


def test_a_small_pair_that_differs_greatly_in_blur():
    sharp, left = stacks.texture(1, (160, 160), 1), (np.arange(160) < 80)[:, None]
    soft = ndimage.gaussian_filter(sharp, (3, 3, 0))
    transforms = np.array([stacks.similarity((96, 96), 1.01, 0, (1.3, -0.8)), np.eye(3)])
    frames = list(
        map(stacks.photograph, (np.where(left, sharp, soft), np.where(left, soft, sharp)), transforms)
    )
    assert corner_error(mfif.align(frames).transforms, transforms, (96, 96)) < 0.3


@pytest.mark.parametrize("shake", [0, 0.7])
def test_a_long_stack_does_not_drift(shake):
    frames, transforms, truth = tilted(150, (72, 96), channels=1, blur=5, breathing=0.06, shake=shake)
    result = mfif.fuse(frames, method="gfdf", full_output=True)
    assert corner_error(result.transforms, transforms, truth.shape) < 0.3
    assert psnr(result.image, truth) > 40


def test_shuffled_frames(unsteady, rng):
    frames, transforms, _ = unsteady
    order = rng.permutation(9).tolist()
    result = mfif.align([frames[number] for number in order], reference=order.index(4))
    assert corner_error(result.transforms, transforms[order], SHAPE) < 0.3


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.astype(np.uint16),
        lambda frame: frame.astype(np.uint16) * 16,
        lambda frame: frame * np.float32(1e-25),
        lambda frame: frame * 1e30,
    ],
    ids=["dim", "12 bits", "tiny floats", "huge floats"],
)
def test_the_value_range_does_not_matter(unsteady, convert):
    expected, result = mfif.align(unsteady[0]), mfif.align([convert(frame) for frame in unsteady[0]])
    assert corner_error(result.transforms, expected.transforms, SHAPE) < 1e-3
    np.testing.assert_allclose(result.gains, expected.gains, atol=1e-3)


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame[..., 0],
        lambda frame: np.dstack([frame, 0 * frame[..., :1], frame[..., 1]]),
        lambda frame: frame - np.float32(128),
        lambda frame: frame + np.float32(30000),
    ],
    ids=["grey", "five channels", "signed", "pedestal"],
)
def test_any_channels_and_offset(unsteady, convert):
    result = mfif.align([convert(frame) for frame in unsteady[0]])
    assert corner_error(result.transforms, unsteady[1], SHAPE) < 0.3


def test_a_subject_with_glints_on_an_empty_ground(rng):
    subject = np.hypot(*np.ogrid[-92:92, -112:112])[..., None] < 50
    scene = stacks.texture(2, (184, 224)) ** 2.2 + 30 * (rng.random((184, 224, 1)) < 1e-3)
    transforms = np.array([stacks.similarity(SHAPE, 1 + k / 100, 0, (2 * k, -k)) for k in range(-2, 3)])
    lights = (stacks.defocus(scene * subject, radius) + 0.01 for radius in range(5))
    frames = [
        stacks.develop(image + rng.normal(0, 1e-3, image.shape))
        for image in map(stacks.photograph, lights, transforms)
    ]
    assert corner_error(mfif.align(frames).transforms, transforms, SHAPE) < 0.5


def test_padding_is_not_fused_as_content():
    scene = stacks.texture(3, (184, 224))
    scales = np.linspace(0.95, 1.05, 5)
    frames = [stacks.photograph(scene, stacks.similarity(SHAPE, scale)) for scale in scales]
    result = mfif.fuse(frames, method="average", full_output=True)
    assert np.abs(result.image - frames[2]).max() < 0.05
    assert not (result.index[:, [0, -1]] > 2).any()


@pytest.mark.parametrize("position", [0, 3, 8])
@pytest.mark.parametrize("kind", ["scene", "upside down", "noise"])
def test_an_unrelated_frame_is_named(unsteady, kind, position, rng):
    frames = list(unsteady[0])
    frames[position] = {
        "scene": stacks.develop(stacks.texture(9, SHAPE) ** 2.2),
        "upside down": frames[position][::-1, ::-1],
        "noise": rng.integers(0, 256, (*SHAPE, 3), np.uint8),
    }[kind]
    with pytest.raises(ValueError, match=f"^frame {position} cannot be aligned"):
        mfif.fuse(frames)


@pytest.mark.parametrize("reference", [4, -1])
@pytest.mark.parametrize("kind", ["blurred", "empty", "black"])
def test_a_frame_that_shows_nothing_does_not_stop_the_job(unsteady, kind, reference, rng):
    frames, transforms, _ = unsteady
    last = {"blurred": ndimage.gaussian_filter(frames[-1] / 1, (15, 15, 0)), "empty": 120, "black": 5}[kind]
    last = (last + rng.normal(size=frames[0].shape)).astype(np.uint8)
    found = mfif.align([*frames, last], reference=reference).transforms[:-1]
    assert corner_error(found @ np.linalg.inv(found[4]), transforms, SHAPE) < 0.3


def test_memory_does_not_grow_with_the_stack(unsteady):
    def peak(count):
        tracemalloc.start()
        source = as_source(unsteady[0][abs(n % 16 - 8)] for n in range(count))
        for _ in aligned(read_frames(source), source):
            pass
        result = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return result

    peak(3)
    assert peak(60) < 1.1 * peak(20)
