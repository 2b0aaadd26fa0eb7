"""Zarr and tiled TIFF, in and out, through the library and `mfif fuse`."""

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner

import mfif
from mfif.cli import main
from mfif.jobs import _job
from tests.fusion.scenes import stripes

da = pytest.importorskip("dask.array")
zarr = pytest.importorskip("zarr")

from mfif.pipeline import _tiles as _stacks  # noqa: E402
from mfif.scaling import _open  # noqa: E402
from mfif.tiling import _tiles  # noqa: E402

FRAMES = stripes(3, (300, 530))[0]


@pytest.fixture(autouse=True)
def _small_tiles_in_a_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for module in _tiles, _open:
        monkeypatch.setattr(module, "TILE", 256)


def run(line):
    return CliRunner().invoke(main, ["fuse", "-m", "lp", *line.split()])


def whole(frames=FRAMES, **options):
    return mfif.fuse(frames, method="lp", align=False, **options)


def save_zarr(name="in.zarr", frames=FRAMES, **options):
    zarr.create_array(name, data=frames, chunks=tuple(min(n, 128) for n in frames.shape), **options)


def save_tiff(name="in.tif", frames=FRAMES):
    tifffile.imwrite(name, frames, photometric="minisblack", tile=(128, 128), compression="zlib")


def moved():
    return np.array([np.roll(frame, 5 * number, axis=1) for number, frame in enumerate(FRAMES)])


def read(name):
    return zarr.open(name, mode="r")[:] if name.endswith(".zarr") else mfif.io.imread(name)


@pytest.mark.parametrize("name", ["out.zarr", "out.tif", "out.ome.tif"])
@pytest.mark.parametrize(("channels", "dtype"), [((), "uint16"), ((3,), "uint8"), ((2,), "float32")])
def test_saved_tiles_read_back(name, channels, dtype, rng):
    image = rng.integers(256, size=(300, 530, *channels)).astype(dtype)
    for values in image[::-1], image:
        mfif.scaling.save_tiled(name, da.from_array(values, 100))
    np.testing.assert_array_equal(read(name), image, strict=True)


@pytest.mark.parametrize("name", ["out.zarr", "out.tif"])
def test_a_failure_leaves_the_old_result(name, tmp_path):
    def fail(block):
        raise ValueError("bad tile")

    image = da.from_array(FRAMES[0], 256)
    mfif.scaling.save_tiled(name, image)
    with pytest.raises(ValueError, match="bad tile"):
        mfif.scaling.save_tiled(name, image.map_blocks(fail, meta=np.empty(0, np.uint8)))
    assert [path.name for path in tmp_path.iterdir()] == [name]
    np.testing.assert_array_equal(read(name), FRAMES[0])


@pytest.mark.parametrize("output", ["out.zarr", "out.tif"])
@pytest.mark.parametrize("source", ["in.zarr --tiles --no-align", "in.tif --tiles --no-align"])
def test_the_command_matches_whole_fusion(source, output, monkeypatch):
    save_zarr(), save_tiff()
    tiles, fuse = set(), _stacks.fuse_corrected
    monkeypatch.setattr(
        _stacks,
        "fuse_corrected",
        lambda frames, *rest: fuse((tiles.add(frame.pixels.shape[:2]) or frame for frame in frames), *rest),
    )
    result = run(f"{source} -o {output} --index-map index.tif")
    assert result.exit_code == 0, result.output
    expected = whole(full_output=True)
    np.testing.assert_array_equal(read(output), expected.image)
    np.testing.assert_array_equal(read("index.tif"), expected.index)
    assert sorted(tiles) == [(300, 320), (300, 338)]


def test_ome_zarr_is_read_by_its_axes():
    stack = np.stack([FRAMES, FRAMES // 2], axis=-1)
    axes = [{"name": "t"}, {"name": "c"}, *({"name": name, "unit": "nanometer"} for name in "zyx")]
    finest = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 900, 250, 250]}]}
    zarr.create_group(
        "in.ome.zarr", attributes={"ome": {"multiscales": [{"axes": axes, "datasets": [finest]}]}}
    )
    save_zarr("in.ome.zarr/0", np.moveaxis(stack, -1, 0)[None])
    np.testing.assert_array_equal(mfif.scaling.open_tiled("in.ome.zarr"), stack)
    assert run("in.ome.zarr -o out.ome.tif").exit_code == 0
    image, metadata = mfif.io.read_image("out.ome.tif")
    np.testing.assert_array_equal(image, whole(stack))
    assert metadata.pixel_size == (0.25, 0.25)


def test_one_tiff_a_frame_can_be_sliced():
    for number, frame in enumerate(FRAMES):
        save_tiff(f"z{number}.tif", frame)
    np.testing.assert_array_equal(
        mfif.scaling.open_tiled("z*.tif")[1:, 5:290:7, 260], FRAMES[1:, 5:290:7, 260]
    )


@pytest.mark.parametrize(
    ("frames", "extra", "tiled"),
    [(FRAMES, "", True), (FRAMES, "--no-tiles", False), (FRAMES, "-m gfdf", False)],
)
def test_a_huge_tiff_is_tiled_only_if_that_changes_nothing(frames, extra, tiled, monkeypatch):
    monkeypatch.setattr(_job, "HUGE", 1000)
    save_tiff(frames=frames)
    assert run(f"in.tif -o out.tif {extra}").exit_code == 0
    with tifffile.TiffFile("out.tif") as tiff:
        assert tiff.pages.first.is_tiled == tiled


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("in.zarr -o in.zarr --overwrite", "overlaps the input"),
        ("in.zarr -o in.zarr/c/out.tif", "overlaps the input"),
        ("in.zarr -o moved.zarr", "moved.zarr exists"),
        ("in.zarr -o notes.zarr --overwrite", "not a Zarr array"),
        ("in.zarr -o out.png --tiles", "end the name in .zarr or .tif"),
        ("in.zarr -o out.tif -m dsift --tiles", "dsift cannot be run tile by tile"),
        ("missing.zarr -o out.tif", "no such Zarr folder"),
        ("notes.zarr -o out.tif", "cannot read notes.zarr"),
        ("times.zarr -o out.tif", "--focus-axis"),
        ("strips.tif -o out.zarr --tiles", "cannot be read tile by tile"),
    ],
)
def test_the_command_refuses_and_changes_nothing(line, message, tmp_path):
    save_zarr(), save_zarr("moved.zarr", moved()), save_zarr("times.zarr", dimension_names=list("tyx"))
    tifffile.imwrite("strips.tif", FRAMES, photometric="minisblack")
    (tmp_path / "notes.zarr").mkdir()
    (tmp_path / "notes.zarr" / "notes.txt").touch()
    before = sorted(tmp_path.rglob("*"))
    result = run(line)
    assert result.exit_code == 1
    assert message in result.output
    assert sorted(tmp_path.rglob("*")) == before
