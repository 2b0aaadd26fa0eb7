import errno
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mfif import io
from tests.io.samples import PROFILE, camera_exif, stripes

RGB = stripes(2, 24, 20)[0]
LOSSLESS = [("png", "uint8"), ("png", "uint16"), ("ome.tif", "uint16")]
LOSSLESS += [("tif", dtype) for dtype in ("uint8", "uint16", "float32", "float64")]


@pytest.mark.parametrize(("suffix", "dtype"), LOSSLESS)
@given(height=st.integers(1, 5), width=st.integers(1, 5), channels=st.integers(1, 5))
def test_round_trip(tmp_path_factory, suffix, dtype, height, width, channels):
    channels = min(channels, 4) if suffix == "png" else channels
    values = (np.random.default_rng(0).random((height, 2 * width, channels)) * 255).astype(dtype)[:, ::2]
    path = tmp_path_factory.mktemp("trip") / f"a.{suffix}"
    io.imwrite(path, values)
    np.testing.assert_array_equal(io.imread(path), values[..., 0] if channels == 1 else values, strict=True)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_pillow_reads_the_profile_and_tags(tmp_path, suffix):
    Image.fromarray(RGB).save(tmp_path / "a.jpg", exif=camera_exif(6), icc_profile=PROFILE, dpi=(300, 200))
    io.imwrite(tmp_path / f"b.{suffix}", *io.read_image(tmp_path / "a.jpg"))
    with Image.open(tmp_path / f"b.{suffix}") as image:
        tags = image.getexif()
        assert image.size == (24, 40)
        assert image.info["icc_profile"] == PROFILE
        assert image.info["dpi"] == pytest.approx((200, 300), abs=0.02)
        assert 274 not in tags
        assert tags[271] == "Maker"
        assert tags[315].encode("latin-1").decode() == "Zoë"
        assert tags.get_ifd(34665) == {42036: "Macro 100", 34855: 200}
        assert tags.get_ifd(34853) == {1: "N"}


@pytest.mark.parametrize("dialect", ["imagej", "ome"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_microscope_metadata_keeps_its_dialect(tmp_path, dialect, channels):
    names = ["DAPI", "<b>&", "µ", "Cy5"][:channels]
    options = {
        "imagej": {"resolution": (1 / 650, 1 / 500), "metadata": {"unit": "nm"}},
        "ome": {"metadata": {"PhysicalSizeX": 0.65, "PhysicalSizeY": 0.5, "Channel": {"Name": names}}},
    }[dialect]
    options["metadata"]["axes"] = "CYX"
    values = np.ones((channels, 6, 7), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="minisblack", **{dialect: True}, **options)
    io.imwrite(tmp_path / "b.tif", *io.read_image(tmp_path / "a.tif"))
    with tifffile.TiffFile(tmp_path / "b.tif") as tiff:
        assert (tiff.series[0].kind, tiff.series[0].axes) == (dialect, "CYX" if channels > 1 else "YX")
    metadata = io.read_image(tmp_path / "b.tif")[1]
    assert metadata.pixel_size == pytest.approx((0.65, 0.5))
    if dialect == "ome" and channels > 1:
        assert metadata.channels == tuple(names)


@pytest.mark.parametrize(
    ("value", "dtype"), [(0.8, "float32"), (204 * 257, "uint16"), (3276, "uint16"), (204, "uint16")]
)
def test_jpeg_scales_deep_values_and_does_not_go_black(tmp_path, value, dtype):
    io.imwrite(tmp_path / "a.jpg", np.full((8, 8), value, dtype))
    assert (io.imread(tmp_path / "a.jpg") == 204).all()


@pytest.mark.parametrize(
    ("name", "image", "cause"),
    [
        ("a.gif", RGB, "end the name in .tif"),
        ("a.png", RGB * 1.0, "floats from 0 to 1"),
        ("a.png", np.full((2, 2), np.nan), "floats from 0 to 1"),
        ("a.png", np.full((2, 2), -1), "integers from 0 to 65535"),
        ("a.jpg", RGB[..., :2], "JPEG does not hold 2 channels"),
        ("a.tif", np.ones(3), r"shape \(3,\)"),
        ("none/a.tif", RGB, "none/a.tif: No such file"),
    ],
)
def test_refusals_leave_nothing(tmp_path, name, image, cause):
    with pytest.raises((ValueError, OSError), match=cause):
        io.write_images([(tmp_path / "good.png", RGB, None), (tmp_path / name, image, None)])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_an_interrupted_write_keeps_the_old_file(tmp_path, monkeypatch, error):
    def write_half(path, data):
        path.write_text("half")
        raise error

    path = tmp_path / "a.png"
    path.write_text("old")
    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(type(error), match="a.png: No space" if error.args else None):
        io.imwrite(path, RGB)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_an_input_is_protected_under_any_name(tmp_path):
    source = tmp_path / "a.png"
    source.touch()
    (tmp_path / "soft.png").symlink_to(source)
    (tmp_path / "hard.png").hardlink_to(source)
    for name in ("a.png", "soft.png", "hard.png", f"../{tmp_path.name}/a.png"):
        with pytest.raises(FileExistsError, match="is an input"):
            io.check_output(tmp_path / name, [source], overwrite=True)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_removes_the_drafts_and_still_ends_the_process(tmp_path, name):
    script = f"""if True:
        import signal, mfif
        signal.signal(signal.{name}, signal.SIG_DFL)
        with mfif.io.atomic_write("a.png") as first, mfif.io.atomic_write("b.png") as second:
            first.write_text("whole"), second.write_text("half")
            signal.raise_signal(signal.{name})
    """
    status = subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode
    assert status == -getattr(signal, name)
    assert not list(tmp_path.iterdir())


def test_writing_leaves_signal_handlers_as_they_were(tmp_path):
    before = signal.getsignal(signal.SIGTERM)
    io.imwrite(tmp_path / "a.png", RGB)
    assert signal.getsignal(signal.SIGTERM) == before
