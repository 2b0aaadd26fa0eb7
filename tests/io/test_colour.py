"""However a file names its colour space, the result looks the same."""

import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from mfif import io
from tests.io.samples import PROFILE, as_srgb, stripes

RGB = stripes(2, 24, 20)[0]
GREEN = np.full((8, 8, 3), (100, 160, 80), np.uint8)
FORMATS = ["jpg", "png", "tif"]


def save_png(path, image, before=(), after=()):
    """Save a PNG with (type, data) chunks before and after its pixels."""

    def framed(chunks):
        return b"".join(struct.pack(">I", len(d)) + k + d + zlib.crc32(k + d).to_bytes(4) for k, d in chunks)

    data = imagecodecs.png_encode(image)
    path.write_bytes(data[:33] + framed(before) + data[33:-12] + framed(after) + data[-12:])


def shown(path):
    with Image.open(path) as image:
        return as_srgb(np.asarray(image), image.info.get("icc_profile"))[0, 0] * 255


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({40961: 0xFFFF, 40965: {1: "R03"}}, (58, 161, 73)),
        ({40961: 2}, (58, 161, 73)),
        ({40961: 1, 40965: {1: "R98"}}, (100, 160, 80)),
    ],
)
def test_a_cameras_adobe_rgb_is_kept(tmp_path, suffix, tags, expected):
    exif = Image.Exif()
    exif[34665] = tags
    Image.fromarray(GREEN).save(tmp_path / "a.jpg", exif=exif, quality=100)
    io.imwrite(tmp_path / f"b.{suffix}", *io.read_image(tmp_path / "a.jpg"))
    assert shown(tmp_path / f"b.{suffix}") == pytest.approx(expected, abs=3)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("chunks", "image", "expected"),
    [
        ([(b"gAMA", (100000).to_bytes(4))], GREEN, (168, 208, 152)),
        ([(b"gAMA", (100000).to_bytes(4))], GREEN[..., 0].copy(), (168, 168, 168)),
        ([(b"gAMA", (45455).to_bytes(4))], GREEN, (100, 160, 80)),
        ([(b"sRGB", b"\0"), (b"gAMA", (100000).to_bytes(4))], GREEN, (100, 160, 80)),
        ([(b"cICP", bytes([12, 13, 0, 1]))], GREEN, (78, 162, 68)),  # Display P3
        ([(b"cICP", bytes([1, 13, 0, 0]))], GREEN, (98, 168, 75)),  # black at 16, white at 235
        ([(b"cICP", bytes([9, 16, 0, 1]))], np.full_like(GREEN, 97), (101, 101, 101)),  # 26 cd/m² in PQ
        ([(b"cICP", bytes([9, 18, 0, 1]))], np.full_like(GREEN, 97), (101, 101, 101)),  # and in HLG
    ],
)
def test_png_colour_chunks_are_kept(tmp_path, suffix, chunks, image, expected):
    save_png(tmp_path / "a.png", image, chunks)
    out = tmp_path / f"b.{suffix}"
    io.imwrite(out, *io.read_image(tmp_path / "a.png"))
    assert shown(out) == pytest.approx(expected, abs=3)
    if suffix == "png":
        assert all(kind + data in out.read_bytes() for kind, data in chunks)


def test_png_orientation_after_the_pixels(tmp_path):
    exif = Image.Exif()
    exif.update({271: "Maker", 274: 6})
    save_png(tmp_path / "a.png", RGB, after=[(b"eXIf", exif.tobytes()[6:])])
    image, metadata = io.read_image(tmp_path / "a.png")
    np.testing.assert_array_equal(image, np.rot90(RGB, -1))
    assert metadata.exif == {271: "Maker"}


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_profile_of_megabytes(tmp_path, suffix):
    profile = PROFILE + np.random.default_rng(0).bytes(1_500_000)
    save_png(tmp_path / "a.png", RGB, [(b"iCCP", b"large\0\0" + zlib.compress(profile, 0))])
    io.imwrite(tmp_path / f"b.{suffix}", *io.read_image(tmp_path / "a.png"))
    assert io.read_image(tmp_path / f"b.{suffix}")[1].icc == profile


def test_twelve_bits_keep_their_values_and_their_brightness(tmp_path):
    data = imagecodecs.jpeg8_encode(RGB // 4 * np.uint16(16), 98, bitspersample=12)
    (tmp_path / "a.jpg").write_bytes(data)
    image, metadata = io.read_image(tmp_path / "a.jpg")
    np.testing.assert_array_equal(image, imagecodecs.jpeg8_decode(data), strict=True)
    for suffix in FORMATS:
        io.imwrite(tmp_path / f"b.{suffix}", image, metadata)
    with tifffile.TiffFile(tmp_path / "b.tif") as tiff:
        assert tiff.pages.first.bitspersample == 12
        np.testing.assert_array_equal(tiff.asarray(), image)
    np.testing.assert_allclose(io.imread(tmp_path / "b.png") / 65535, image / 4095, atol=1e-4)
    assert io.imread(tmp_path / "b.jpg").mean() == pytest.approx(image.mean() / 16, abs=1)
    io.imwrite(tmp_path / "c.tif", image * 16, metadata)
    np.testing.assert_array_equal(io.imread(tmp_path / "c.tif"), image * 16)
