import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from mfif import io
from tests.io.samples import camera_exif, save_raw, stripes

RGB = stripes(2, 24, 20)[0]


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied(tmp_path, suffix, orientation):
    upright, turned = tmp_path / f"a.{suffix}", tmp_path / f"b.{suffix}"
    Image.fromarray(RGB).save(upright)
    Image.fromarray(RGB).save(turned, exif=camera_exif(orientation))
    expected = Image.fromarray(io.imread(upright))
    expected.getexif()[274] = orientation
    np.testing.assert_array_equal(io.imread(turned), ImageOps.exif_transpose(expected))


@pytest.mark.parametrize(
    ("suffix", "mode", "read_as"),
    [
        *[(suffix, "P", "RGB") for suffix in ("png", "tif", "bmp")],
        *[(suffix, "1", "L") for suffix in ("png", "tif", "bmp")],
        *[(suffix, mode, mode) for suffix in ("png", "tif") for mode in ("L", "LA", "RGBA")],
        *[(suffix, "CMYK", "RGB") for suffix in ("jpg", "tif")],
        ("jpg", "L", "L"),
        ("jpg", "RGB", "RGB"),
        ("webp", "RGBA", "RGBA"),
    ],
)
def test_modes_agree_with_pillow(tmp_path, suffix, mode, read_as):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(np.dstack([RGB, RGB[::-1, :, 0]]) if "A" in mode else RGB).convert(mode).save(path)
    with Image.open(path) as image:
        np.testing.assert_array_equal(io.imread(path), image.convert(read_as), strict=True)
        np.testing.assert_array_equal(io.imread(path, alpha=False), image.convert(read_as.rstrip("A")))


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "lzw", "predictor": True},
        {"compression": "zlib", "tile": (16, 16)},
        {"byteorder": ">"},
        {"bigtiff": True},
        {"planarconfig": "separate"},
    ],
    ids=str,
)
def test_tiff_encodings(tmp_path, options):
    deep = RGB * np.uint16(251)
    stored = np.moveaxis(deep, 2, 0) if "planarconfig" in options else deep
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", **options)
    np.testing.assert_array_equal(io.imread(tmp_path / "a.tif"), deep, strict=True)


def test_tiff_sample_meanings(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, RGB[..., 0], photometric="miniswhite")
    np.testing.assert_array_equal(io.imread(path), 255 - RGB[..., 0])
    tifffile.imwrite(path, np.uint8([[[10, 20, 40, 51]]]), photometric="rgb", extrasamples=["assocalpha"])
    assert io.imread(path).tolist() == [[[50, 100, 200, 51]]]
    tifffile.imwrite(path, RGB[..., 0], imagej=True, colormap=np.full((3, 256), 999, np.uint16))
    np.testing.assert_array_equal(io.imread(path), RGB[..., 0])
    tifffile.imwrite(path, RGB, photometric="cielab")
    with pytest.raises(ValueError, match="colour space is CIELAB"):
        io.imread(path)


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "uint32", "float16"])
def test_other_types_are_read_as_floats_and_written_back(tmp_path, dtype):
    values = np.array([[-7 if dtype[0] != "u" else 2**31 + 1, 0, 100]], dtype)
    tifffile.imwrite(tmp_path / "a.tif", values)
    image, metadata = io.read_image(tmp_path / "a.tif")
    assert image.dtype in (np.float32, np.float64)
    io.imwrite(tmp_path / "b.tif", image, metadata)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "b.tif"), values, strict=True)


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_garbled_tags_do_not_hide_the_picture(tmp_path, suffix):
    Image.fromarray(RGB).save(tmp_path / f"a.{suffix}", exif=b"Exif\0\0nonsense here", dpi=(72, 72))
    assert io.read_image(tmp_path / f"a.{suffix}")[0].shape == RGB.shape


def test_content_decides_the_format(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.tif", "PNG")
    np.testing.assert_array_equal(io.imread(tmp_path / "a.tif"), RGB)


def test_a_jpeg_imports_no_other_decoder(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.jpg")
    script = "import sys, mfif; mfif.io.imread(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.jpg"], text=True).split()
    assert not {"numba", "tifffile", "rawpy", "scipy", "PIL.PngImagePlugin"} & set(loaded)


def test_jpeg_with_a_gap_is_refused_but_grey_and_trailers_are_not(tmp_path):
    path = tmp_path / "a.jpg"
    Image.fromarray(stripes()[0]).save(path)
    data, whole = path.read_bytes(), io.imread(path)
    path.write_bytes(data + b"a phone's video")
    np.testing.assert_array_equal(io.imread(path), whole)
    path.write_bytes(data[:1000] + data[1600:])
    with pytest.raises(ValueError, match="JPEG data is missing"):
        io.imread(path)
    Image.new("RGB", (40, 40), (128, 128, 128)).save(path)
    assert (io.imread(path) == 128).all()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"<html>404</html>", "it is not a JPEG"),
        (b"\0\0\0\x18ftypavif", "it is an AVIF"),
        (b"\x89PNG\r\n", "the file is damaged"),
        (None, "No such file"),
    ],
)
def test_errors_name_the_file_and_the_cause(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(ValueError if content is not None else FileNotFoundError, match=f"a.jpg: {cause}"):
        io.imread(tmp_path / "a.jpg")


def test_the_pixel_limit_is_ours_and_applies_to_the_header(tmp_path, monkeypatch):
    path = tmp_path / "a.png"
    Image.fromarray(RGB).save(path)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert io.imread(path, max_pixels=24 * 40).shape == RGB.shape
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(ValueError, match=r"40 × 24 pixels.*limit of 959"):
        io.imread(path, max_pixels=959)


def test_raw_frames_share_one_gain_and_white_balance(tmp_path):
    pytest.importorskip("rawpy")
    dim = np.full((48, 64), 200)
    glint = dim.copy()
    glint[4:10, 4:10] = 3500
    for name, mosaic, neutral in [("1", dim, (2, 1, 2)), ("2", glint, (2, 1, 2)), ("3", dim, (3, 1, 1))]:
        save_raw(tmp_path / f"{name}.DNG", mosaic, neutral, orientation=6)
    stack = io.open_stack(tmp_path)
    frames = np.array(list(stack))
    assert frames.shape == stack.shape == (3, 64, 48, 3)
    assert frames.dtype == np.uint16
    assert frames[1, 6, -7].min() > frames[0].max()
    assert (frames[:, 30:] == frames[0, 30:]).all()
    assert 0 < frames[0].mean() < 2**15
    assert (io.imread(tmp_path / "3.DNG") != frames[2]).any()
    assert stack.metadata(1).exif[271] == "Maker"


def test_a_truncated_raw_file_is_refused(tmp_path):
    pytest.importorskip("rawpy")
    path = tmp_path / "a.dng"
    save_raw(path, np.ones((48, 64)))
    path.write_bytes(path.read_bytes()[:-999])
    with pytest.raises(ValueError, match=r"a.dng.*truncated"):
        io.imread(path)


def test_raw_without_the_extra_names_it(tmp_path, monkeypatch):
    save_raw(tmp_path / "a.dng", np.ones((48, 64)))
    monkeypatch.setitem(sys.modules, "rawpy", None)
    with pytest.raises(ImportError, match=r"a.dng.*raw extra"):
        io.imread(tmp_path / "a.dng")
