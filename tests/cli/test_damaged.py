"""Damaged copies of ordinary files end in a right result or in one line that names the file."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from mfif import io
from tests.cli.running import QUICK, error_line, run, succeed
from tests.io.samples import PROFILE, camera_exif, stripes

FRAMES = stripes(3, 40, 24)
TAGS = {"exif": camera_exif(), "icc_profile": PROFILE}
DEEP = FRAMES[..., 0] * np.uint16(16)
WRITERS = {
    "camera.jpg": lambda path: Image.fromarray(FRAMES[0]).save(path, **TAGS),
    "progressive.jpg": lambda path: Image.fromarray(FRAMES[0]).save(path, progressive=True),
    "tagged.png": lambda path: Image.fromarray(FRAMES[0]).save(path, **TAGS),
    "deep.png": lambda path: Image.fromarray(DEEP[0]).save(path),
    "plain.tif": lambda path: Image.fromarray(FRAMES[0]).save(path, **TAGS),
    "lzw.tif": lambda path: Image.fromarray(FRAMES[0]).save(path, compression="tiff_lzw"),
    "tiled.tif": lambda path: tifffile.imwrite(path, DEEP[0], tile=(16, 16), compression="zlib"),
    "stack.tif": lambda path: tifffile.imwrite(path, FRAMES, metadata=None, compression="zlib"),
    "stack-imagej.tif": lambda path: tifffile.imwrite(path, DEEP, imagej=True, metadata={"axes": "ZYX"}),
    "stack.ome.tif": lambda path: tifffile.imwrite(path, DEEP, metadata={"axes": "ZYX"}),
}
COPIES = 12


def truncated(data, rng):
    return data[: rng.integers(len(data))]


def zeroed(data, rng):
    start = rng.integers(len(data))
    return data[:start] + bytes(len(data[start : start + 512])) + data[start + 512 :]


def flipped(data, rng):
    damaged = bytearray(data)
    for place in rng.integers(rng.choice([200, len(data)]), size=3):  # Half of the time, hit the header.
        damaged[place] ^= 1 << rng.integers(8)
    return bytes(damaged)


@pytest.mark.parametrize("damage", [truncated, zeroed, flipped])
@pytest.mark.parametrize("name", WRITERS)
def test_damaged_copies(tmp_path, rng, name, damage):
    good, bad, out = tmp_path / name, tmp_path / f"bad-{name}", tmp_path / "out.tif"
    WRITERS[name](good)
    others = [] if name.startswith("stack") else [good]
    succeed("fuse", *others, good, "-o", out, *QUICK)
    expected = io.imread(out)
    for _ in range(COPIES):
        out.unlink(missing_ok=True)
        bad.write_bytes(damage(good.read_bytes(), rng))
        result = run("fuse", *others, bad, "-o", out, *QUICK, "--reference", -1)
        if result.exit_code:
            assert bad.name in error_line(result)
            assert set(tmp_path.iterdir()) == {good, bad}
        elif damage is truncated or name.endswith(".png"):
            np.testing.assert_array_equal(io.imread(out), expected)
        elif others:  # JPEG and TIFF have no checksum that would tell altered values from true ones.
            np.testing.assert_allclose(
                io.imread(out), (expected + io.imread(bad).astype(float)) / 2, atol=0.5
            )
        else:
            np.testing.assert_allclose(io.imread(out), io.imread(bad).mean(0), atol=0.5)
