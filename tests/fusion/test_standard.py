"""What every method in `mfif.methods()` must do."""

import dataclasses
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mfif
from mfif.core.frames import read_frames
from mfif.core.source import as_source
from mfif.fusion._registry import Request, find_method
from tests.fusion.scenes import psnr, stripes

ALL = mfif.methods()
CHOOSERS = [name for name in ALL if name not in ("average", "max")]
HOLD_EVERY_FRAME = "gff", "quadtree"
every_method = pytest.mark.parametrize("method", ALL)
every_chooser = pytest.mark.parametrize("method", CHOOSERS)


def fuse(frames, method, **options):
    return mfif.fuse(frames, method=method, align=False, **options)


@every_chooser
@pytest.mark.parametrize("shape", [(96, 240), (96, 240, 3)])
@pytest.mark.parametrize("count", [2, 3])
def test_finds_the_sharp_frame(method, count, shape):
    frames, truth, labels = stripes(count, shape)
    result = fuse(frames, method, full_output=True)
    assert psnr(result.image, truth) > psnr(frames.mean(axis=0), truth) + 6
    assert np.mean(result.index == labels) > 0.9
    assert np.median(result.confidence) > 0.3


@every_method
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32", "float64"])
def test_keeps_shape_and_dtype(method, dtype):
    frames = stripes(3, (33, 47, 3))[0].astype(dtype)
    result = fuse(frames, method, full_output=True)
    image, index, confidence = result.image, result.index, result.confidence
    assert (image.shape, image.dtype) == ((33, 47, 3), dtype)
    assert (index.shape, index.dtype) == ((33, 47), np.int32)
    assert (confidence.shape, confidence.dtype) == ((33, 47), np.float32)
    assert set(np.unique(index)) <= {0, 1, 2}
    assert 0 <= confidence.min() <= confidence.max() <= 1
    np.testing.assert_array_equal(image, fuse(frames, method))


@every_method
@given(
    size=st.tuples(*[st.sampled_from([1, 2, 3, 15, 16, 17, 70])] * 2),
    channels=st.sampled_from([(), (1,), (2,), (3,), (4,), (7,)]),
    count=st.integers(2, 4),
)
def test_identical_frames_come_back(method, size, channels, count):
    frame = np.random.default_rng(0).integers(256, size=size + channels, dtype=np.uint8)
    result = fuse([frame] * count, method, full_output=True)
    np.testing.assert_array_equal(result.image, frame, strict=True)
    assert not np.shares_memory(result.image, frame)
    assert result.confidence.max() < 0.01


@every_method
@pytest.mark.parametrize(
    "value", [np.uint8(0), np.uint8(255), np.uint16(65535), np.float32(0), np.float32(-7.5)]
)
def test_constant_frames_stay_constant(method, value):
    result = fuse(np.full((3, 20, 31), value), method, full_output=True)
    np.testing.assert_allclose(result.image, value, rtol=1e-5)
    assert np.isfinite(result.confidence).all()


@every_chooser
def test_a_black_frame_gives_no_detail(method):
    sharp = stripes(2)[1]
    for number in 0, 1:
        frames = np.roll([sharp, np.zeros_like(sharp)], number, axis=0)
        assert np.mean(fuse(frames, method, full_output=True).index == number) > 0.95


@every_method
def test_every_16_bit_level_survives(method):
    ramp = np.tile(np.arange(4000, dtype=np.uint16), (3, 1))
    np.testing.assert_array_equal(fuse([ramp, ramp], method), ramp)


@every_method
def test_swapping_a_pair_changes_nothing(method, rng):
    frames = stripes(2, (96, 120, 3))[0] + rng.random((2, 96, 120, 3), np.float32)  # Noise leaves no ties.
    assert np.mean(abs(fuse(frames, method) - fuse(frames[::-1], method)) > 0.01) < 1e-3


# mwgf takes a frame to be sharp in one region, with the rest in one piece, which a middle stripe is not.
@pytest.mark.parametrize("method", [name for name in ALL if name != "mwgf"])
def test_the_order_of_a_stack_hardly_matters(method):
    frames = stripes(4, (96, 320))[0]
    assert psnr(fuse(frames[[2, 0, 3, 1]], method), fuse(frames, method)) > 33


@every_method
@pytest.mark.parametrize(
    "scale",
    [np.uint16(1), np.uint16(16), np.uint16(257), np.float32(1 / 255), np.float32(1e-25), np.float64(1e25)],
)
def test_the_value_range_does_not_matter(method, scale):
    frames = stripes(3)[0]
    expected, result = (fuse(stack, method, full_output=True) for stack in (frames, frames * scale))
    assert np.mean(result.index == expected.index) > 0.995
    assert psnr(np.clip(result.image / scale, 0, 255), expected.image) > 45


@every_method
@pytest.mark.parametrize("offset", [np.uint16(32768), np.uint16(65000), np.float32(-5000)])
def test_an_offset_does_not_matter(method, offset):
    frames = stripes(3)[0]
    expected, result = (fuse(stack, method, full_output=True) for stack in (frames, frames + offset))
    assert np.mean(result.index == expected.index) > 0.99
    assert psnr(np.clip(result.image - float(offset), 0, 255), expected.image) > 45


@every_chooser
def test_a_hot_pixel_does_not_set_the_scale(method):
    frames, _, labels = stripes(2)
    frames = frames.astype(np.uint16)
    frames[:, 0, 0] = 65535
    assert np.mean(fuse(frames, method, full_output=True).index == labels) > 0.9


@every_method
def test_any_memory_layout_and_container(method):
    frames = stripes(2, (40, 30, 3))[0]
    expected = fuse(frames.copy(), method, reference=0)
    strided = np.asfortranarray(frames.repeat(2, axis=2))[:, :, ::2]
    frames.flags.writeable = strided.flags.writeable = False
    for same in frames, strided, list(strided), iter(frames):
        np.testing.assert_array_equal(fuse(same, method, reference=0), expected)


@every_method
def test_inputs_are_left_alone(method):
    frames = stripes(3, (40, 30))[0].astype(np.float32)
    before = frames.copy()
    fuse(frames, method, full_output=True)
    np.testing.assert_array_equal(frames, before)


@every_chooser
def test_the_focus_channel_decides_for_all(method):
    frames = stripes(2)[0]
    rival = frames[::-1].astype(np.uint16) * 200
    result = fuse(np.stack([rival, frames], axis=-1), method, focus_channel=1, full_output=True)
    alone = fuse(frames.astype(np.uint16), method, full_output=True)
    np.testing.assert_array_equal(result.index, alone.index)
    np.testing.assert_array_equal(result.image[..., 1], alone.image)


@every_method
@pytest.mark.parametrize("count", [2, 3])
def test_what_a_frame_does_not_cover_gets_no_weight(method, count):
    frames, truth, _ = stripes(2, (64, 320))
    reference, *others = read_frames(as_source([frames[0]] + [truth] * (count - 1)), 0)
    covered = np.zeros(truth.shape, bool)
    covered[4:, :160] = True
    padding = np.uint8(np.indices((64, 320, 1)).sum(axis=0) % 2 * 255)  # sharper than anything real
    others = [dataclasses.replace(frame, valid=covered) for frame in others]
    pixels = np.where(covered[..., None], truth[..., None], padding)
    stack = [reference, *(dataclasses.replace(frame, pixels=pixels) for frame in others)]
    fused = find_method(method).fuse(iter(stack), Request(maps=True))
    image, index = fused.image, fused.index
    assert not index[~covered].any()
    np.testing.assert_allclose(image[:, 240:, 0], frames[0, :, 240:], atol=1)
    assert psnr(image[..., 0][~covered], frames[0][~covered]) > 40


@pytest.mark.parametrize("method", [name for name in ALL if name not in HOLD_EVERY_FRAME])
def test_frames_are_let_go(method):
    frames, alive, most = stripes(2, (32, 32))[0], [], 0

    def stream():
        nonlocal most
        for number in range(24):
            frame = frames[number % 2].copy()
            alive.append(weakref.ref(frame))
            most = max(most, sum(reference() is not None for reference in alive))
            yield frame

    fuse(stream(), method, full_output=True)
    assert most < 10


@every_method
def test_threads_agree(method):
    frames = stripes(2, (64, 64))[0]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: fuse(frames, method), range(4)))
    for result in results:
        np.testing.assert_array_equal(result, fuse(frames, method))
