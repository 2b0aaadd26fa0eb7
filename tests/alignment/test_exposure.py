"""Flicker in exposure and white balance is matched to the reference."""

import numpy as np
import pytest

import mfif
from tests.alignment.stacks import psnr, tilted


def expose(frame, stops):
    """Change an sRGB frame's exposure."""
    values = frame / 255
    light = np.where(values > 0.04045, ((values + 0.055) / 1.055) ** 2.4, values / 12.92) * 2.0 ** np.array(
        stops
    )
    values = np.where(light > 0.0031308, 1.055 * light ** (1 / 2.4) - 0.055, 12.92 * light)
    return np.rint(255 * values.clip(0, 1)).astype(np.uint8)


@pytest.mark.parametrize("stops", [-2, -1.3, 0.2, 1.3, (0.15, 0, -0.2)])
def test_one_frame_that_is_off(stops):
    frames = tilted(7)[0]
    off = expose(frames[5], stops)
    result = mfif.align([*frames[:5], off, frames[6]])
    assert psnr(result.frames[5][off < 250], frames[5][off < 250]) > 44
    assert np.abs(result.frames[6] / 1 - frames[6]).max() <= 1
    np.testing.assert_array_equal(result.transforms[5], np.eye(3))


def test_a_reference_that_was_named_sets_the_exposure():
    frames = tilted(5)[0]
    result = mfif.align([*frames[:2], expose(frames[2], -1.5), *frames[3:]], reference=2)
    assert psnr(result.frames[0], expose(frames[0], -1.5)) > 44


@pytest.mark.parametrize("count", [3, 7])
@pytest.mark.parametrize("stops", [-3, -1.5, 1.6])
def test_a_middle_frame_that_is_far_off_does_not(count, stops, caplog):
    frames, middle = list(tilted(count)[0]), count // 2
    frames[middle] = expose(frames[middle], stops)
    result = mfif.align(frames)
    assert result.reference == middle + 1
    assert psnr(result.frames[middle], tilted(count)[0][middle]) > 35
    assert f"frame {middle} is exposed unlike" in caplog.text


@pytest.mark.parametrize("method", ["ynet", "lp", "average"])
@pytest.mark.parametrize("position", [0, 3, 5])
def test_a_flash_that_did_not_fire_leaves_no_black_patches(method, position, rng, caplog):
    frames, _, truth = tilted(7)
    others = frames[:position] + frames[position + 1 :]
    frames[position] = rng.poisson(4, truth.shape).astype(np.uint8)
    with_it, without = (psnr(mfif.fuse(stack, method=method), truth) for stack in (frames, others))
    assert with_it > without - 1
    assert f"Passing over frame {position}" in caplog.text


def test_a_lamp_that_fades_slowly():
    frames = tilted(41)[0]
    result = mfif.align([expose(frame, (20 - number) / 50) for number, frame in enumerate(frames)])
    assert min(psnr(result.frames[number], frames[number]) for number in (0, 40)) > 40


def test_a_clipped_ground_stays_white():
    frames = tilted(3)[0]
    for frame in frames:
        frame[:30] = 255
    result = mfif.align([expose(frames[0], 1), *frames[1:]])
    assert result.gains[0].max() < 0.8
    assert (result.frames[0][:30] == 255).all()


def test_a_channel_without_detail_keeps_its_values():
    frames = tilted(5, channels=1, flicker=0.5, shake=1)[0]
    result = mfif.align([np.dstack([frame, 0 * frame + number]) for number, frame in enumerate(frames)])
    assert np.ptp(result.gains[:, 0]) > 0.05
    for number, frame in enumerate(result.frames):
        assert (frame[result.area][..., 1] == number).all()
