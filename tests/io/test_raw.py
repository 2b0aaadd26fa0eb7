"""Raw files: their geometry, their colour, and the tags in each maker's container."""

import numpy as np
import pytest
from PIL import Image

from mfif import io
from mfif.io import _raw
from tests.io.samples import as_srgb, camera_exif, save_raw

MOSAIC = np.tile([[500, 1100], [1100, 450]], (24, 32))
ACTIVE_AREA, SCALE, CROP_ORIGIN, CROP_SIZE = 50829, 50718, 50719, 50720


@pytest.fixture
def dng(tmp_path):
    pytest.importorskip("rawpy")
    return tmp_path / "a.dng"


def test_the_default_crop_counts_from_the_active_area(dng):
    mosaic = np.random.default_rng(0).integers(4095, size=(48, 64))
    area = (ACTIVE_AREA, "I", 4, (2, 2, 46, 62))
    save_raw(dng, mosaic, more_tags=[area])
    whole = io.imread(dng)
    crop = [(CROP_ORIGIN, "I", 2, (4, 6)), (CROP_SIZE, "I", 2, (50, 30))]
    save_raw(dng, mosaic, orientation=6, more_tags=[area, *crop])
    np.testing.assert_array_equal(io.imread(dng), np.rot90(whole[6:36, 4:54], -1))


@pytest.mark.parametrize(("scale", "shape"), [((2, 1, 1, 1), (30, 100, 3)), ((1, 1, 3, 2), (45, 50, 3))])
def test_pixels_are_made_square(dng, scale, shape):
    tags = [(SCALE, "2I", 2, scale), (CROP_ORIGIN, "I", 2, (4, 6)), (CROP_SIZE, "I", 2, (50, 30))]
    save_raw(dng, MOSAIC, more_tags=tags)
    assert io.imread(dng).shape == shape


@pytest.mark.parametrize("space", _raw.COLOUR_SPACES)
def test_each_colour_space_is_tagged_and_looks_the_same(dng, space):
    save_raw(dng, MOSAIC)
    plain = io.imread(dng)[20, 20] / 65535
    plane = _raw.in_colour_space(_raw.planes(dng)[0], space)
    image = plane.read(alpha=False)
    assert as_srgb(image, plane.metadata().icc)[20, 20] == pytest.approx(plain, abs=0.004)
    assert (np.abs(image[20, 20] / 65535 - plain).max() > 0.01) == (space != "srgb")


@pytest.mark.parametrize("name", ["a.xmp", "a.dng.xmp"])
def test_xmp_comes_from_the_sidecar(dng, name):
    save_raw(dng, MOSAIC)
    dng.with_name(name).write_bytes(b"<keywords/>")
    assert io.read_image(dng)[1].xmp == b"<keywords/>"


def box(name, tags):
    exif = Image.Exif()
    exif.update(tags)
    return (len(exif.tobytes()) + 2).to_bytes(4) + name + exif.tobytes()[6:]


CONTAINERS = {
    "orf": b"MMOR" + camera_exif()[10:],
    "rw2": b"IIU\0\x18\0\0\0" + bytes(99) + b"\xff\xd8\xff\xe1\0\0" + camera_exif(),
    "raf": b"FUJIFILMCCD-RAW " + bytes(132) + b"\xff\xd8\xff\xe1\0\0" + camera_exif(),
    "cr3": b"\0\0\0\x18ftypcrx "
    + bytes(12)
    + box(b"CMT1", {271: "Maker", 315: "Zoë".encode()})
    + box(b"CMT2", {42036: "Macro 100", 34855: 200})
    + box(b"CMT4", {1: "N"}),
}


@pytest.mark.parametrize("suffix", CONTAINERS)
def test_tags_in_each_container(tmp_path, suffix):
    """These hold no pixels, which only a camera can write."""
    (tmp_path / f"a.{suffix}").write_bytes(CONTAINERS[suffix])
    metadata = _raw._Development(tmp_path / f"a.{suffix}", grey=False).describe()
    assert metadata.exif[271] == "Maker"
    assert metadata.exif[34665] == {42036: "Macro 100", 34855: 200, 40961: 1}
    assert metadata.exif[34853] == {1: "N"}
