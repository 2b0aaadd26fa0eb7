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
def test_stacks(data, name, shape):
    path = data / "files/stacks" / name
    pages = [tifffile.imread(file, key=slice(None), is_ome=False) for file in io.find_images(path)]
    if "Rlogo" in name:  # Its pages are planar.
        pages = np.moveaxis(pages, 2, -1)
    stack = io.open_stack(path)
    assert stack.shape == shape
    np.testing.assert_array_equal(list(stack), np.reshape(pages, shape))
