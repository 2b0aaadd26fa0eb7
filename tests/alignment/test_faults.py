"""Hot pixels, dust, spoiled frames, odd sizes and missed borders."""

import numpy as np
import pytest

import mfif
from mfif.alignment import aligned, corrected_frame, same_scene
from mfif.core.frames import read_frames
from mfif.core.source import as_source
from tests.alignment import stacks
from tests.alignment.stacks import psnr, tilted

Y, X = np.indices((120, 160))[..., None]
GROUND = np.s_[15:-15, 95:-15]


def drifting(seed, step=1.0):
    """Return frames whose subject, on the left, drifts before a bare ground."""
    rng = np.random.default_rng(seed)
    scene = np.where(np.arange(224)[:, None] < 102, stacks.texture(seed, (184, 224)) ** 2.2, 0.2)
    moves = (stacks.similarity((120, 160), shift=(step * k, step * k / 2)) for k in range(-4, 5))
    lights = (stacks.photograph(stacks.defocus(scene, abs(k - 4) / 2), move) for k, move in enumerate(moves))
    return np.array([stacks.develop(light + rng.normal(0, 0.003, light.shape)) for light in lights])


def marked(seed, kind):
    rng, frames = np.random.default_rng(seed), drifting(seed)
    for number, row in enumerate((25, 60, 95)):
        y, x = row + rng.integers(-3, 4), rng.integers(110, 135)
        if kind == "hot pixels":
            frames[:, y : y + 1 + number % 2, x : x + 1 + number % 2, number] = 255 if number else 0
        else:
            depth, radius = rng.uniform(0.15, 0.8), rng.uniform(2, 6)
            frames = np.uint8(frames * (1 - depth * np.exp(-((np.hypot(Y - y, X - x) / radius) ** 3))) + 0.5)
    return frames


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["hot pixels", "dust"])
@pytest.mark.parametrize("form", [list, iter])
def test_marks_on_the_sensor_leave_no_trail(kind, seed, form):
    result = mfif.fuse(form(marked(seed, kind)), method="spatial_frequency", full_output=True)
    assert np.abs(result.image[GROUND] - 122.7).max() < 10
    assert kind in result.report[0].done


@pytest.mark.parametrize("seed", range(3))
def test_specks_of_the_scene_are_no_defects(seed):
    rng = np.random.default_rng(seed)
    scene = 0.3 + (rng.random((184, 224, 1)) < 3e-3) * rng.choice([-0.3, 0.6], (184, 224, 1))
    moves = (stacks.similarity((120, 160), shift=(k, 0.3 * k)) for k in range(5))
    report = mfif.align([stacks.develop(stacks.photograph(scene, move)) for move in moves]).report
    assert {name for record in report for name in record.done} == {"motion"}


def spoil(frame, kind):
    if kind == "flash":
        return np.where(Y > 80, frame // 25, frame)
    hand = np.array([235, 170, 140]) - 60 * stacks.texture(5, (120, 160), 1)
    return np.where(np.hypot(Y - 110, X - 40) < 50, hand, frame).astype(np.uint8)


@pytest.mark.parametrize("positions", [(0,), (2,), (4,), (5,), (8,), (1, 2)])
@pytest.mark.parametrize("kind", ["flash", "hand"])
@pytest.mark.parametrize("shake", [0, 1])
def test_a_spoiled_part_gets_no_weight(kind, positions, shake):
    frames = tilted(9, shake=shake, flicker=0.1 * shake)[0]
    spoiled = [spoil(frame, kind) if k in positions else frame for k, frame in enumerate(frames)]
    result = mfif.fuse(spoiled, method="spatial_frequency", full_output=True)
    assert tuple(record.number for record in result.report if "spoiled" in record.done) == positions
    assert not np.isin(result.index[90:110, 20:60], positions).any()
    assert np.isin(result.index[:40], positions).any()


def test_a_change_that_lasts_is_not_left_out():
    frames = tilted(15)[0]
    report = mfif.align([spoil(frame, "hand") if k > 8 else frame for k, frame in enumerate(frames)]).report
    assert not any("spoiled" in record.done for record in report)


def test_an_unrelated_frame_in_the_middle_is_the_one_named():
    frames = list(tilted(7)[0])
    frames[3] = tilted(2, seed=9)[2]
    with pytest.raises(ValueError, match=r"^frame 3 cannot be aligned"):
        mfif.align(frames)


@pytest.mark.parametrize("form", [list, iter])
def test_frames_that_differ_by_a_few_pixels(form):
    frames, _, truth = tilted(5)
    cut = [
        frames[0],
        frames[1][:-1],
        frames[2],
        frames[3][2:, 1:],
        np.pad(frames[4], [(0, 1), (0, 2), (0, 0)]),
    ]
    ours, even = (psnr(mfif.fuse(form(stack), method="gfdf"), truth) for stack in (cut, frames))
    assert ours > min(even - 1, 40)
    with pytest.raises(ValueError, match="they must match"):
        mfif.fuse(form([frames[0], frames[1][:-9]]))


@pytest.mark.parametrize("fused", [True, False])
def test_a_missed_border_has_no_hard_edge(fused):
    scene = stacks.texture(0, (400, 330), 1)
    frames = [scene[:, 30:], stacks.defocus(scene, 6)[:, :300]]
    image = mfif.fuse(frames, method="spatial_frequency") if fused else mfif.align(frames).frames[0]
    detail = np.abs(image - frames[1]).mean(axis=(0, 2))
    assert detail[:29].max() < 1e-6
    assert np.diff(detail).max() < 0.4 * detail[60:].mean()


@pytest.mark.parametrize("crop", [False, True])
def test_one_frame_is_corrected_again_as_it_was_fused(crop):
    frames = marked(0, "dust")
    result = mfif.fuse(frames, method="spatial_frequency", crop=crop, full_output=True)
    source, area = as_source(frames), mfif.align(frames).area if crop else ()
    for fused in aligned(read_frames(source), source, crop=crop):
        k, inner = fused.number, np.s_[12:-12, 12:-12]
        frame = corrected_frame(source, result.report[k], result.transforms[k], result.image.shape)
        seen = np.ones(frame.pixels.shape[:2], bool) if frame.valid is None else frame.valid
        np.testing.assert_array_equal(
            frame.pixels[inner][seen[inner]], fused.pixels[area][inner][seen[inner]]
        )


def test_each_device_repairs_alike(device):
    frames = marked(0, "hot pixels")[3:6:2, :52, 45:140]
    expected, result = mfif.align(frames), mfif.align(frames, device=device)
    assert "hot pixels" in result.report[0].done
    np.testing.assert_allclose(result.frames[0], expected.frames[0], atol=1)


def test_same_scene():
    frames = tilted(5, shake=5, flicker=1)[0]
    assert same_scene(frames[0], frames[4])
    assert not any(same_scene(frames[0], tilted(2, seed=seed)[2]) for seed in range(1, 6))
