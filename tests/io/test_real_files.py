"""Files by other programs and cameras, checked against OpenCV's decoders."""

import os
from pathlib import Path

import numpy as np
import pytest
import tifffile

from mfif import io

FOLDER = Path(os.environ.get("MFIF_DATA", ""), "files")
NAMES = sorted(path.relative_to(FOLDER).as_posix() for path in FOLDER.glob("[ejpt]*/*.*"))


@pytest.mark.parametrize("name", NAMES or ["none"])
def test_values(data, name):
    cv2 = pytest.importorskip("cv2")
    path = data / "files" / name
    ours = io.open_stack(path)[0]
    flags = cv2.IMREAD_ANYDEPTH | (cv2.IMREAD_COLOR_RGB if ours.ndim == 3 else cv2.IMREAD_GRAYSCALE)
    theirs = cv2.imread(str(path), flags)
    if "12b" in name:  # OpenCV shifts these to the top of 16 bits.
        theirs >>= 4
    if name.endswith(("-alpha.tiff", "RGBa.tiff")):  # It leaves alpha multiplied in.
        opacity = io.imread(path)[..., -1:] / np.iinfo(ours.dtype).max
        ours = (np.atleast_3d(ours) * opacity).squeeze()
        np.testing.assert_allclose(ours, theirs, atol=1)
    else:
        assert ours.dtype == theirs.dtype
        np.testing.assert_allclose(ours, theirs, atol=2 * ("cmyk" in name))


@pytest.mark.parametrize("suffix", ["tif", "png", "jpg"])
@pytest.mark.parametrize("name", ["Canon_40D.jpg", "Nikon_D70.jpg", "BlueSquare.jpg"])
def test_camera_metadata_survives(data, tmp_path, name, suffix):
    image, metadata = io.read_image(data / "files/jpeg" / name)
    io.imwrite(tmp_path / f"a.{suffix}", image, metadata)
    _, kept = io.read_image(tmp_path / f"a.{suffix}")
    assert metadata.icc
    assert kept.icc == metadata.icc
    assert kept.exif == metadata.exif != {}


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("Rlogo-banana3.tif", (8, 78, 100, 3)),
        ("edf-skeleton-zeiss.tif", (3, 116, 170, 3)),
        ("z-series.ome.tif", (5, 167, 439)),
        ("ome-multifile", (5, 24, 18)),
    ],
)
def test_stacks(data, tmp_path, name, shape):
    path = data / "files/stacks" / name
    pages = [tifffile.imread(file, key=slice(None), is_ome=False) for file in io.find_images(path)]
    if "Rlogo" in name:  # Its pages are planar.
        pages = np.moveaxis(pages, 2, -1)
    stack = io.open_stack(path)
    assert stack.shape == shape
    np.testing.assert_array_equal(list(stack), np.reshape(pages, shape))
    metadata = stack.metadata(1)
    io.imwrite(tmp_path / "a.tif", stack[1], metadata)
    image, kept = io.read_image(tmp_path / "a.tif")
    np.testing.assert_array_equal(image, stack[1], strict=True)
    assert (kept.icc, kept.pixel_size) == (metadata.icc, pytest.approx(metadata.pixel_size))


def as_viewed(path):
    """Return the upright colours from 0 to 1, their alpha, and the metadata that says what they mean."""
    image, metadata = io.read_image(path)
    white = 1 if image.dtype.kind == "f" else 2 ** (metadata.bits or 8 * image.itemsize) - 1
    values = np.atleast_3d(image).clip(0, white) / white
    return (values[..., :-1], values[..., -1], metadata) if metadata.alpha else (values, 0, metadata)


@pytest.mark.parametrize("suffix", ["tif", "png", "jpg"])
@pytest.mark.parametrize("name", NAMES or ["none"])
def test_written_back_it_looks_the_same(data, tmp_path, caplog, name, suffix):
    path, out = data / "files" / name, tmp_path / f"a.{suffix}"
    if "tiled_multi" in name:
        with pytest.raises(ValueError, match=r"holds \d+ frames"):
            io.read_image(path)
        return
    io.imwrite(out, *io.read_image(path), quality=100)
    (colours, alpha, metadata), (new_colours, new_alpha, kept) = as_viewed(path), as_viewed(out)
    if suffix == "png" and metadata.bits and not kept.bits and io.imread(path).ndim == 2:
        np.testing.assert_array_equal(io.imread(out), io.imread(path))  # Measurements are not stretched.
    elif "1023 is white" in caplog.text:  # A camera's 10 bits in 16, which would be black in a JPEG
        assert np.abs(new_colours - colours * (65535 / 1023)).mean() < 0.01
    else:
        assert np.abs(new_colours - colours).mean() < (0.01 if suffix == "jpg" else 1e-4)
    assert suffix == "jpg" or np.array_equal(new_alpha, alpha)
    assert kept.icc == metadata.icc
    assert not metadata.dpi or kept.dpi == pytest.approx(metadata.dpi, abs=0.5)
