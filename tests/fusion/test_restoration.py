"""The second network: when it runs, what it mends, and what it leaves alone."""

import numpy as np
import pytest
from click.testing import CliRunner

import mfif
from mfif.cli import main
from mfif.core.source import Source
from mfif.models import restoration
from mfif.models.runtime import RESTORER, YNET
from tests.fusion.scenes import psnr, stripes, texture
from tests.fusion.test_ynet import defocus, photograph

COLOUR = stripes(3, (48, 72, 3))[0]


def fuse(frames, **options):
    return mfif.fuse(frames, align=False, **options)


def occluded(seed, count, noise=0.0, cover=None):
    """Return frames of a subject before a textured ground, blurred in linear light, and the truth."""
    y, x = np.indices((128, 160))
    cover = 1.0 * (np.hypot(y - 64, x - 80) < 35) if cover is None else cover
    back, front = 0.8 * texture((128, 160), seed) ** 2.2, 0.15 * texture((128, 160), seed + 9) ** 2.2
    lights = [
        defocus(front * cover, radius) + (1 - defocus(cover, radius)) * defocus(back, 8 - radius)
        for radius in np.linspace(0, 8, count)
    ]
    *frames, truth = (
        np.clip(x, 0, 1)[..., None] ** (1 / 2.2) * (1, 0.9, 0.7)
        for x in (*lights, np.where(cover, front, back))
    )
    return photograph(frames, noise), 255 * truth


@pytest.mark.parametrize(
    ("frames", "options", "restored"),
    [
        (COLOUR, {}, True),
        (COLOUR[:2], {}, False),
        (COLOUR[:2], {"blend": True}, True),
        (COLOUR, {"blend": False}, False),
        (COLOUR[..., 0], {}, False),
        (COLOUR[..., :2], {}, False),
        (COLOUR, {"separate_channels": True}, False),
        (Source(COLOUR, 3, from_stage=True), {}, False),
    ],
)
def test_by_default_only_blended_photographs_are_restored(frames, options, restored):
    on, off = (fuse(frames, restore=restore, **options) for restore in (True, False))
    assert (on != off).any()
    np.testing.assert_array_equal(fuse(frames, **options), on if restored else off)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("count", [2, 7])
def test_the_band_beside_an_outline_comes_back(seed, count):
    frames, truth = occluded(seed, count)
    assert psnr(fuse(frames, restore=True), truth) > psnr(fuse(frames, restore=False), truth) + 2


@pytest.mark.parametrize("seed", range(3))
def test_a_hair_before_texture_is_whole(seed):
    y, x = np.indices((128, 160))
    hair = abs(x - 80 - 20 * np.sin(y / 30 + seed)) < 1
    frames, truth = occluded(seed, 7, 1.0, 1.0 * hair)
    assert np.mean(abs(fuse(frames) - truth).mean(2)[hair] < 20) > 0.95


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
def test_where_the_frames_agree_nothing_changes(dtype):
    frames = stripes(3, (48, 240, 3))[0]
    frames[:, :, 120:] = frames[0, :, 120:]
    frames = frames.astype(dtype)
    np.testing.assert_array_equal(fuse(frames)[:, 140:], frames[0, :, 140:])


def test_the_value_scale_does_not_matter():
    frames = occluded(0, 4)[0].astype(np.float32)
    np.testing.assert_allclose(fuse(frames / 256) * 256, fuse(frames * 16) / 16, atol=0.01)


def test_the_result_keeps_the_frames_range_and_grey_stays_grey():
    frames = np.minimum(occluded(0, 4, 1.0)[0][..., [0, 0, 0]] * np.uint16(24), 4095)
    result = fuse(frames)
    assert frames.min() <= result.min() <= result.max() <= 4095
    assert not np.ptp(result, axis=2).any()


def test_a_highlight_far_above_white_spoils_nothing_around_it():
    frames, truth = occluded(0, 4)
    frames = np.tile(frames / np.float32(255), (1, 2, 2, 1))
    frames[:, 30, 30], frames[1, 30, 30] = 300, 1000  # Off the grid of samples
    errors = np.abs(
        [fuse(frames, restore=on)[20:40, 20:40] - truth[20:40, 20:40] / 255 for on in (True, False)]
    )
    errors[:, 10, 10] = 0
    assert errors[0].max() < max(errors[1].max(), 0.05)


def test_tiles_leave_no_seam(monkeypatch):
    frames = np.tile(occluded(0, 3, 1.0)[0], (1, 6, 5, 1))
    tiled = fuse(frames)
    monkeypatch.setattr(restoration, "RESTORATION", restoration.RESTORATION._replace(tile=10**7))
    error = ((fuse(frames) - tiled.astype(float)) ** 2).mean(2)
    assert max(error.mean(0).max(), error.mean(1).max()) < 255**2 / 10**4.5


@pytest.mark.parametrize("reduction", [1, 2])
def test_each_device_gives_the_same_result(reduction, network_device):
    frames = COLOUR[:, :18, :28]
    expected = fuse(frames, reduction=reduction).astype(int)
    assert abs(fuse(frames, reduction=reduction, device=network_device) - expected).max() <= 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"restore": True, "method": "lp"}, "not lp's"),
        ({"restore": 2}, "restore is 2"),
        ({"restore": YNET}, "not a restoration model"),
        ({"model": RESTORER}, "not a Y-Net model"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        fuse(COLOUR, **options)


@pytest.mark.parametrize(("words", "restore"), [([], True), (["--no-restore"], False)])
def test_the_command(words, restore, tmp_path):
    for number, frame in enumerate(COLOUR):
        mfif.io.imwrite(tmp_path / f"{number}.png", frame)
    output = tmp_path / "sharp.tif"
    assert (
        not CliRunner()
        .invoke(main, ["fuse", str(tmp_path), "-o", str(output), "--no-align", *words])
        .exit_code
    )
    np.testing.assert_array_equal(mfif.io.imread(output), fuse(COLOUR, restore=restore))


def test_signed_and_offset_values_are_restored_from_their_own_black():
    frames = np.float32(occluded(0, 4)[0])
    low, *others = (fuse(frames - offset) + offset for offset in (128, 1000, -2000))
    np.testing.assert_allclose(others, [low] * 2, atol=0.5)
