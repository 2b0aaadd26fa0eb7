"""ND2, CZI, LIF and plate scanners' exports."""

import pickle
import sys

import numpy as np
import pytest
import tifffile

from mfif import io
from tests.cli.running import error_line, run, succeed

MAX = ("-m", "max", "--no-align")


def frames_of(path):
    return np.array([list(stack) for stack in io.open_series(path)])


def test_nd2(data, tmp_path):
    nd2 = pytest.importorskip("nd2")
    path = data / "microscopy/vendor/cluster.nd2"
    values = nd2.imread(path)
    np.testing.assert_array_equal(frames_of(path), np.moveaxis(values, 2, -1), strict=True)
    succeed("fuse", path, "-o", tmp_path / "a.tif", *MAX)
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        assert tiff.series[0].axes == "TCYX"
        np.testing.assert_array_equal(tiff.asarray(), values.max(axis=1))
        fields = tiff.imagej_metadata
    assert fields["Labels"][:2] == ["5-FAM/pH 9.0", "FM 4-64/2% CHAPS"]
    assert (fields["spacing"], round(fields["finterval"], 1)) == (0.5, 10.6)


def test_lif(data):
    liffile = pytest.importorskip("liffile")
    path = data / "microscopy/vendor/LeicaLASX_wavelength-sweep_example.lif"
    np.testing.assert_array_equal(frames_of(path), np.moveaxis(liffile.imread(path, 2), 1, -1), strict=True)
    metadata = io.open_series(path)[0].metadata(0)
    assert (metadata.channels[1], metadata.time_step) == ("emission 555 nm", 80.91)
    assert (metadata.pixel_size[0], metadata.z_step) == pytest.approx((0.1048, 0.5002), abs=1e-4)


@pytest.mark.parametrize("colour", [False, True])
def test_czi(tmp_path, rng, colour):
    czi = pytest.importorskip("pylibCZIrw.czi")
    values = rng.integers(256, size=(2, 2, 3, 10, 12, 3), dtype=np.uint8)  # scenes, times, planes
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for scene, t, z in np.ndindex(values.shape[:3]):
            frame = values[scene, t, z]
            for c, plane in enumerate([frame[..., ::-1]] if colour else np.dsplit(frame, 3)):
                file.write(plane.copy(), (100 * scene, 5), {"T": t, "Z": z, "C": c}, scene=scene)
        names = None if colour else dict(enumerate("abc"))
        file.write_metadata(channel_names=names, scale_x=2e-7, scale_y=2e-7, scale_z=1e-6)
    np.testing.assert_array_equal(frames_of(tmp_path), values.reshape(4, 3, 10, 12, 3), strict=True)
    stack = pickle.loads(pickle.dumps(io.open_stacks(tmp_path)["p1_t0"]))
    np.testing.assert_array_equal(stack[2], values[1, 0, 2])
    metadata = stack.metadata(0)
    assert metadata.channels == (() if colour else tuple("abc"))
    assert (*metadata.pixel_size, metadata.z_step, metadata.from_stage) == pytest.approx((0.2, 0.2, 1, True))


@pytest.mark.parametrize(
    ("suffix", "library"), [("nd2", "nd2"), ("czi", "pylibCZIrw.czi"), ("lif", "liffile")]
)
def test_the_missing_extra_is_named(tmp_path, monkeypatch, suffix, library):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"mfif.io._{suffix}", raising=False)
    (tmp_path / f"a.{suffix}").write_bytes(b"ZISRAWFILE" * (suffix == "czi") + bytes(99))
    assert "mfif[microscopy]" in error_line(run("fuse", tmp_path, "-o", tmp_path / "out.tif"))


@pytest.mark.parametrize(
    "name", ["cluster.nd2", "CD_s_1_t_3_c_2_z_5.czi", "LeicaLASX_wavelength-sweep_example.lif"]
)
@pytest.mark.parametrize("kept", [0.0001, 0.5, 0.9])
def test_a_file_that_breaks_off_is_named_or_whole(data, tmp_path, name, kept):
    pytest.importorskip({"nd2": "nd2", "czi": "pylibCZIrw", "lif": "liffile"}[name[-3:]])
    whole = data / "microscopy/vendor" / name
    (tmp_path / name).write_bytes(whole.read_bytes()[: int(whole.stat().st_size * kept)])
    try:
        np.testing.assert_array_equal(frames_of(tmp_path / name), frames_of(whole))
    except ValueError as error:
        assert f"cannot read {tmp_path / name}" in str(error)  # noqa: PT017


def test_imagexpress(data, tmp_path):
    folder = data / "microscopy/imagexpress"
    succeed("fuse", folder, "-o", tmp_path / "a.tif", *MAX)
    image, metadata = io.read_image(tmp_path / "a.tif")
    for channel, field in enumerate(("w1", "w2", "w4")):
        planes = [tifffile.imread(path) for path in folder.glob(f"ZStep_*/*_{field}[!_]*")]
        np.testing.assert_array_equal(image[..., channel], np.max(planes, axis=0))
    assert len(metadata.channels) == 3
    assert (metadata.pixel_size[0], metadata.z_step) == pytest.approx((1.3668, 5), rel=0.01)


@pytest.mark.parametrize("suffix", ["tif", "ome.tif", "ome.zarr"])
def test_every_stack_is_written_back_with_its_units_and_appearance(data, tmp_path, suffix):
    save = io.imwrite
    if suffix == "ome.zarr":
        pytest.importorskip("ngff_zarr")
        from mfif.scaling import save_tiled as save
    for library in ("nd2", "pylibCZIrw", "liffile"):
        pytest.importorskip(library)
    sources = [*data.glob("microscopy/[fv]*/*"), *data.glob("microscopy/[ik]*"), *data.glob("files/stacks/*")]
    assert len(sources) > 10
    for source in sources:
        stack = io.open_series(source)[0]
        before = stack.metadata(0)
        save(tmp_path / f"a.{suffix}", stack[0], before)
        image, after = io.read_image(tmp_path / f"a.{suffix}")
        np.testing.assert_array_equal(image, stack[0], strict=True)
        assert (after.pixel_size, after.z_step) == (
            pytest.approx(before.pixel_size),
            pytest.approx(before.z_step),
        ), source
        assert (len(after.channels) > 1) == (len(before.channels) > 1), source
        for channel in range(max(len(before.channels), 1)):
            for was, now in zip(before.shown_as(channel), after.shown_as(channel), strict=True):
                assert not was or was == now or (now is None and was == (255, 255, 255)), source
