"""Time-lapses, positions and plates into one file, as other programs read it."""

import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import tifffile

import mfif
from mfif import io
from tests.cli.running import error_line, run, succeed
from tests.fusion.scenes import stripes

OPTIONS = {"method": "spatial_frequency", "align": False}
QUICK = ("-m", "spatial_frequency", "--no-align")
FRAMES = stripes(3, (24, 48))[0].astype(np.uint16)
STACK = np.stack([FRAMES, np.roll(FRAMES, 1, axis=0)], axis=1)
MOVIE = np.stack([STACK, STACK[::-1, :, ::-1]])  # TZCYX
FUSED = mfif.fuse(MOVIE, axis=1, channel_axis=2, full_output=True, **OPTIONS)
FIELDS = {
    "axes": "TZCYX",
    "PhysicalSizeX": 250,
    "PhysicalSizeXUnit": "nm",
    "PhysicalSizeY": 0.25,
    "PhysicalSizeZ": 0.5,
    "TimeIncrement": 2,
    "TimeIncrementUnit": "min",
    "Channel": {"Name": ["DAPI", "GFP"], "Color": [65535, 16711935]},
}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("movie.ome.tif", MOVIE, metadata=FIELDS)


def two_positions():
    with tifffile.TiffWriter("two.ome.tif") as tiff:
        tiff.write(MOVIE, metadata={**FIELDS, "Name": "left"})
        tiff.write(MOVIE[..., :32], metadata={**FIELDS, "Name": "right"})
    return FUSED.image, mfif.fuse(MOVIE[..., :32], axis=1, channel_axis=2, **OPTIONS)


def valid_ome_zarr(path):
    """Check a store against the specification's schema, and return its metadata and its finest level."""
    zarr, ngff_zarr = pytest.importorskip("zarr"), pytest.importorskip("ngff_zarr")
    pytest.importorskip("jsonschema")
    group = zarr.open_group(path, mode="r")
    ngff_zarr.validate(dict(group.attrs), "0.5")
    attributes = group.attrs["ome"]
    return attributes, [group[level["path"]][...] for level in attributes["multiscales"][0]["datasets"]]


def test_ome_tiff_has_a_series_for_each_position():
    ome_types = pytest.importorskip("ome_types")
    expected = two_positions()
    succeed("fuse", "two.ome.tif", "-o", "out.tif", *QUICK)
    images = ome_types.from_tiff("out.tif").images
    assert [image.name for image in images] == ["left", "right"]
    for number, pixels in enumerate(image.pixels for image in images):
        np.testing.assert_array_equal(
            tifffile.imread("out.tif", series=number), expected[number], strict=True
        )
        assert (pixels.size_t, pixels.size_z, pixels.size_c) == (2, 1, 2)
        assert (pixels.physical_size_x, pixels.physical_size_z, pixels.time_increment) == (0.25, 0.5, 120)
        assert (pixels.physical_size_x_unit.value, pixels.time_increment_unit.value) == ("µm", "s")
        assert [(c.name, c.color.as_rgb_tuple()) for c in pixels.channels] == [
            ("DAPI", (0, 0, 255)),
            ("GFP", (0, 255, 0)),
        ]


def test_an_imagej_hyperstack_with_its_maps_and_depth_in_micrometres():
    tables = [np.outer(colour, np.arange(256)).astype(np.uint8) for colour in ((1, 0, 1), (0, 1, 0))]
    fields = {"axes": "TZCYX", "unit": "um", "spacing": 0.5, "finterval": 3.5, "Ranges": (1.0, 9.0, 2.0, 8.0)}
    tifffile.imwrite("in.tif", MOVIE, imagej=True, resolution=(4, 4), metadata={**fields, "LUTs": tables})
    maps = {"index": "index.tif", "depth": "depth.tif"}
    calls = []
    mfif.jobs.fuse_files(
        "in.tif", "out.tif", maps=maps, depth_unit="um", progress=lambda *c: calls.append(c), **OPTIONS
    )
    assert calls == [(done, 6) for done in range(1, 7)]
    with tifffile.TiffFile("out.tif") as tiff:
        np.testing.assert_array_equal(tiff.asarray(), FUSED.image, strict=True)
        kept = {**tiff.imagej_metadata, "axes": tiff.series[0].axes.replace("C", "ZC")}
    assert {name: kept[name] for name in fields} == fields
    np.testing.assert_array_equal(kept["LUTs"], tables)
    np.testing.assert_array_equal(tifffile.imread("index.tif"), FUSED.index)
    np.testing.assert_allclose(tifffile.imread("depth.tif"), FUSED.depth() * 0.5)


def test_ome_zarr_has_axes_units_and_channels():
    pytest.importorskip("ngff_zarr")
    for overwrite in ((), ("--overwrite",)):
        succeed("fuse", "movie.ome.tif", "-o", "out.ome.zarr", *QUICK, *overwrite)
    attributes, (finest,) = valid_ome_zarr("out.ome.zarr")
    np.testing.assert_array_equal(finest, FUSED.image, strict=True)
    (image,) = attributes["multiscales"]
    axes = [(axis["name"], axis.get("unit")) for axis in image["axes"]]
    assert axes == [("t", "second"), ("c", None), ("y", "micrometer"), ("x", "micrometer")]
    assert image["datasets"][0]["coordinateTransformations"][0]["scale"] == [120, 1, 0.25, 0.25]
    assert [(c["label"], c["color"]) for c in attributes["omero"]["channels"]] == [
        ("DAPI", "0000FF"),
        ("GFP", "00FF00"),
    ]


def test_a_large_ome_zarr_has_a_pyramid(rng):
    da = pytest.importorskip("dask.array")
    pytest.importorskip("ngff_zarr")
    image = rng.integers(256, size=(70, 2101, 3), dtype=np.uint8)
    mfif.scaling.save_tiled("out.ome.zarr", da.from_array(image, (64, 500, 3)))
    _, levels = valid_ome_zarr("out.ome.zarr")
    assert [level.shape for level in levels] == [(3, 70, 2101), (3, 35, 1050), (3, 17, 525)]
    np.testing.assert_allclose(
        levels[1], levels[0][..., :2100].reshape(3, 35, 2, -1, 2).mean((2, 4)), atol=0.5
    )
    values, metadata = io.read_image("out.ome.zarr")
    np.testing.assert_array_equal(values, image)
    assert not metadata.channels


def ome_zarr(path, values, version, **options):
    ngff_zarr = pytest.importorskip("ngff_zarr")
    scale, units = (
        {"t": 30, "z": 2, "y": 0.5, "x": 0.5},
        {"t": "second", **dict.fromkeys("zyx", "micrometer")},
    )
    image = ngff_zarr.to_ngff_image(values.swapaxes(1, 2), list("tczyx"), scale, axes_units=units)
    ngff_zarr.to_ome_zarr(path, ngff_zarr.to_multiscales(image, [], **options), version)


@pytest.mark.parametrize("version", ["0.4", "0.5", "0.6"])
@pytest.mark.parametrize("tiles", ["--tiles", "--no-tiles"])
def test_each_version_of_ome_zarr_is_read(version, tiles):
    ome_zarr("in.zarr", MOVIE.astype(np.int16), version, chunks={"t": 1, "c": 1, "z": 2, "y": 24, "x": 48})
    succeed(
        "fuse",
        "in.zarr",
        "-o",
        "out.tif",
        tiles,
        "-m",
        "max",
        "--no-align",
        "--depth-map",
        "depth.tif",
        "--depth-unit",
        "um",
    )
    np.testing.assert_array_equal(tifffile.imread("out.tif"), MOVIE.max(axis=1).astype(np.int16), strict=True)
    metadata = io.open_stacks("out.tif")["t0"].metadata(0)
    assert (metadata.pixel_size, metadata.z_step, metadata.time_step) == ((0.5, 0.5), 2, 30)
    assert 2 < tifffile.imread("depth.tif").max() <= 4


def test_both_of_ome_zarr_s_scales_apply(tmp_path):
    ome_zarr("in.zarr", MOVIE[:1], "0.4")
    attributes = json.loads((tmp_path / "in.zarr/.zattrs").read_text())
    attributes["multiscales"][0]["coordinateTransformations"] = [
        {"type": "scale", "scale": [1, 1, 3, 0.5, 0.5]}
    ]
    (tmp_path / "in.zarr/.zattrs").write_text(json.dumps(attributes))
    (tmp_path / "in.zarr/.zmetadata").unlink(missing_ok=True)
    metadata = io.open_stack("in.zarr").metadata(0)
    assert (metadata.pixel_size, metadata.z_step) == ((0.25, 0.25), 6)


def test_a_plate_stays_a_plate(tmp_path):
    zarr, ngff_zarr = pytest.importorskip("zarr"), pytest.importorskip("ngff_zarr")
    fields = {"B/2": 2, "C/10": 1}
    wells = [{"path": well, "rowIndex": n, "columnIndex": n} for n, well in enumerate(fields)]
    zarr.create_group("in.zarr", attributes={"ome": {"version": "0.5", "plate": {"wells": wells}}})
    for number, (well, count) in enumerate(fields.items()):
        listed = {"images": [{"path": str(field)} for field in range(count)]}
        zarr.create_group("in.zarr", path=well, attributes={"ome": {"version": "0.5", "well": listed}})
        for field in range(count):
            ome_zarr(f"in.zarr/{well}/{field}", MOVIE[:1] + 10 * number + field, "0.5")
    assert list(io.open_stacks("in.zarr")) == ["B2_f0", "B2_f1", "C10_f0"]
    succeed("fuse", "in.zarr", "-o", "out.ome.zarr", "-m", "max", "--no-align")
    plate = ngff_zarr.from_hcs_zarr("out.ome.zarr")
    for row, column, field, offset in (("B", "2", 1, 1), ("C", "10", 0, 10)):
        image = plate.get_well(row, column).get_image(field).images[0]
        np.testing.assert_array_equal(image.data, STACK.max(axis=0) + offset)
    (tmp_path / "out").mkdir()
    assert [name for name, _ in mfif.jobs.Batch(tmp_path / "in.zarr", tmp_path / "out").plan()][
        -1
    ] == "in_C10_f0"


def test_positions_in_ome_zarr_are_read_again():
    pytest.importorskip("ngff_zarr")
    expected = two_positions()
    succeed("fuse", "two.ome.tif", "-o", "out.ome.zarr", *QUICK)
    np.testing.assert_array_equal(valid_ome_zarr("out.ome.zarr/1")[1][0], expected[1])
    assert list(io.open_stacks("out.ome.zarr")) == ["p0_t0", "p0_t1", "p1_t0", "p1_t1"]


@pytest.mark.parametrize("output", ["out.tif", "out.ome.zarr"])
def test_ten_times_the_length_takes_no_more_memory(output, rng):
    pytest.importorskip("ngff_zarr" if output.endswith("zarr") else "tifffile")
    stack, peaks = rng.integers(4096, size=(2, 2, 256, 256), dtype=np.uint16), []
    for times in (2, 3, 30):  # The first loads what is needed.
        tifffile.imwrite(
            "in.tif", np.broadcast_to(stack, (times, *stack.shape)), imagej=True, metadata={"axes": "TZCYX"}
        )
        tracemalloc.start()
        mfif.jobs.fuse_files("in.tif", output, overwrite=True, method="max", align=False)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # To keep the 27 more results would take 27 frames. Threads that are just ending hold up to about four.
    assert peaks[2] - peaks[1] < 9 * stack[0].nbytes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o out.png", "several time points or positions"),
        ("-o out.tif --crop", "cannot be cropped"),
        ("-o movie.ome.tif --overwrite", "is an input"),
        ("-o out.tif --reference 3", "numbered 0 to 2"),
    ],
)
def test_a_refusal_writes_nothing(arguments, message, tmp_path):
    assert message in error_line(run("fuse", "movie.ome.tif", *arguments.split()))
    assert [path.name for path in tmp_path.iterdir()] == ["movie.ome.tif"]


def test_a_failure_at_a_late_time_point_leaves_nothing(tmp_path):
    def stop(done, total):
        if done > 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mfif.jobs.fuse_files("movie.ome.tif", "out.tif", progress=stop, **OPTIONS)
    assert [path.name for path in tmp_path.iterdir()] == ["movie.ome.tif"]


def test_depth_in_micrometres_needs_a_step():
    tifffile.imwrite("in.tif", FRAMES, photometric="minisblack")
    arguments = ("fuse", "in.tif", "-o", "out.tif", "--depth-map", "depth.tif", "--depth-unit", "um", *QUICK)
    assert "--z-step" in error_line(run(*arguments))
    succeed(*arguments, "--z-step", 40)
    np.testing.assert_allclose(
        io.imread("depth.tif"), 40 * mfif.fuse(FRAMES, full_output=True, **OPTIONS).depth()
    )


def test_maps_of_several_channels_need_a_tiff():
    tifffile.imwrite("in.tif", STACK, imagej=True, metadata={"axes": "ZCYX"})
    arguments = ("fuse", "in.tif", "-o", "out.tif", "--index-map", "index.png", *QUICK)
    assert "each channel has its own index map" in error_line(run(*arguments))
    succeed(*arguments, "--no-separate-channels")
    assert io.imread("index.png").shape == FRAMES.shape[1:]


def test_a_plain_fusion_imports_no_heavy_reader():
    for number, frame in enumerate(FRAMES.astype(np.uint8)):
        io.imwrite(f"{number}.jpg", frame)
    heavy = "dask", "distributed", "zarr", "ngff_zarr", "nd2", "liffile", "pylibCZIrw", "xarray", "pandas"
    code = f"""
import sys
from mfif.cli import main
for number, source in enumerate(("*.jpg", "movie.ome.tif")):
    main(["fuse", source, "-o", f"{{number}}.tif", "-m", "max", "--no-align"], standalone_mode=False)
sys.exit(" ".join(sys.modules.keys() & {heavy}) or None)
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
