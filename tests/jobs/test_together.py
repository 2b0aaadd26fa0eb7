"""Features that meet in one job."""

import os
import shutil

import numpy as np
import pytest
import tifffile

import mfif
from mfif import io
from mfif.jobs import Batch, Job, fuse_files
from mfif.models.runtime import RESTORER, YNET
from tests.cli.running import error_line, run, succeed
from tests.io.samples import save_frames, stripes

FRAMES = np.array(stripes(5, 80, 32))


def bright_bands(count=6):
    """Frame k is the brightest in band k."""
    return np.eye(count, dtype=np.uint8).repeat(32, axis=1)[:, :, None].repeat(32, axis=2) * 200 + 10


@pytest.mark.parametrize("tiles", ["--tiles", "--no-tiles"])
@pytest.mark.parametrize("step", [(), ("--z-step", 3)])
@pytest.mark.parametrize(("frames", "taken"), [("0-/2", [0, 2, 4]), ("^1-2", [0, 3, 4, 5])])
def test_depth_in_micrometres_counts_the_frames_that_are_left_out(tmp_path, frames, taken, step, tiles):
    if tiles == "--tiles":
        pytest.importorskip("dask")
    known = {"axes": "ZYX", "PhysicalSizeZ": 0.5}
    tifffile.imwrite(tmp_path / "a.ome.tif", bright_bands(), tile=(32, 32), metadata=known)
    options = "-m", "max", "--no-align", "--frames", frames, "--depth-unit", "um", *step, tiles
    succeed(
        "fuse", tmp_path / "a.ome.tif", "-o", tmp_path / "b.tif", "--depth-map", tmp_path / "d.tif", *options
    )
    depth = tifffile.imread(tmp_path / "d.tif")
    assert depth.dtype == np.float32
    assert depth[16::32, 16][taken] / (3 if step else 0.5) == pytest.approx(taken, abs=0.2)


def test_a_slice_of_a_stack_knows_its_z_step(tmp_path):
    tifffile.imwrite(tmp_path / "a.ome.tif", bright_bands(), metadata={"axes": "ZYX", "PhysicalSizeZ": 0.5})
    stack = io.open_stack(tmp_path / "a.ome.tif")
    assert [part.metadata(0).z_step for part in (stack[1:], stack[::2], stack[::-1])] == [0.5, 1, 0.5]


def test_a_choice_map_beside_the_frames_is_not_a_frame(tmp_path):
    save_frames(tmp_path / "fly", FRAMES, "IMG_{}.png")
    io.imwrite(tmp_path / "fly/choice.png", np.full(FRAMES.shape[1:3], 4, np.uint8))
    succeed(
        "fuse",
        tmp_path / "fly",
        "-o",
        tmp_path / "a.png",
        "--choice",
        tmp_path / "fly/choice.png",
        "-m",
        "max",
        "--no-align",
    )
    np.testing.assert_array_equal(io.imread(tmp_path / "a.png"), FRAMES[4])


def test_the_record_tells_twelve_bits_from_sixteen(tmp_path):
    for number, frame in enumerate(bright_bands(2)):
        tifffile.imwrite(tmp_path / f"{number}.tif", frame * np.uint16(16), bitspersample=12)
    assert len({Job(io.open_stack(tmp_path, bits=bits)).make_record() for bits in (None, 16)}) == 2


@pytest.mark.parametrize("option", ["model", "restore"])
def test_the_record_follows_the_content_of_a_model_that_is_named_by_text(tmp_path, option):
    save_frames(tmp_path / "fly", FRAMES, "{}.png")
    job = Job(io.open_stack(tmp_path / "fly"), options={option: os.fspath(tmp_path / "a.onnx")})
    records = {shutil.copy(model, tmp_path / "a.onnx") and job.make_record() for model in (YNET, RESTORER)}
    assert len(records) == 2


@pytest.mark.parametrize(("model", "message"), [("missing.onnx", "no file"), (YNET, "not a restoration")])
def test_a_bad_restoration_model_is_refused_before_any_frame_is_read(model, message):
    frames = iter(list(FRAMES))
    with pytest.raises((FileNotFoundError, ValueError), match=message):
        mfif.fuse(frames, restore=model)
    assert len(list(frames)) == len(FRAMES)


def test_fuse_files_takes_a_choice_of_frames_and_bits(tmp_path):
    save_frames(tmp_path / "fly", FRAMES, "{}.png")
    fuse_files(tmp_path / "fly", tmp_path / "a.tif", frames="1-2", bits=16, method="max", align=False)
    expected = mfif.fuse(FRAMES[1:3] * np.uint16(257), method="max", align=False)
    np.testing.assert_array_equal(io.imread(tmp_path / "a.tif"), expected)


def test_a_result_without_maps_says_how_to_get_them():
    fusion = mfif.fuse(FRAMES, method="max", align=False, full_output="report")
    with pytest.raises(ValueError, match="full_output=True"):
        fusion.depth()
    with pytest.raises(ValueError, match="full_output=True"):
        mfif.retouch(FRAMES, fusion, np.zeros(FRAMES.shape[1:3]))


def test_a_lazy_result_is_retouched_once_it_is_in_memory():
    lazy = pytest.importorskip("dask.array").from_array(FRAMES, chunks=1_000)
    fusion = mfif.fuse(lazy, method="max", full_output=True).with_arrays(np.asarray)
    np.testing.assert_array_equal(mfif.retouch(lazy, fusion, np.full(FRAMES.shape[1:3], 2)).image, FRAMES[2])


def test_a_job_and_a_batch_take_relative_paths_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_frames(tmp_path / "in/fly", FRAMES, "{}.png")
    options = {"method": "max", "align": False}
    Job(io.open_stack("in/fly"), "a.tif", {"index": "b.tif"}, options).run()
    assert {path.name for path in tmp_path.glob("*.tif")} == {"a.tif", "b.tif"}
    ((_, job),) = Batch("in", "out", options).plan()
    assert job.output == tmp_path.resolve() / "out/fly.tif"


def test_progress_changes_nothing_in_a_lazy_time_lapse_and_counts_up():
    movie = np.stack([FRAMES, FRAMES[:, ::-1], FRAMES // 2])
    options = {"method": "max", "align": False, "axis": 1, "channel_axis": -1 if movie.ndim == 5 else None}
    calls = []
    lazy = pytest.importorskip("dask.array").from_array(movie, chunks=1_000)
    result = mfif.fuse(lazy, progress=lambda *call: calls.append(call), **options)
    for _ in range(2):
        np.testing.assert_array_equal(result.compute(scheduler="sync"), mfif.fuse(movie, **options))
    assert calls == [(1, 3), (2, 3), (3, 3)] * 2


def test_no_output_replaces_part_of_an_input_or_of_another_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pytest.importorskip("zarr").create_array("in.zarr", data=FRAMES)
    shutil.copy(YNET, "mine.onnx")
    succeed("fuse", "in.zarr", "-o", "out.zarr", "-m", "max", "--no-align")
    for options, message in (
        (("--report", "in.zarr/zarr.json"), "overlaps the input"),
        (("--model", "mine.onnx", "--report", "mine.onnx"), "is an input"),
        (("--depth-map", "out.zarr/depth.tif"), "lies within"),
    ):
        assert message in error_line(run("fuse", "in.zarr", "-o", "out.zarr", "--overwrite", *options))


def test_restoration_leaves_a_channel_of_one_plane_whole():
    grey = FRAMES.reshape(*FRAMES.shape[:3], -1)[..., 0]
    frames = np.stack([grey, grey * np.uint8([0, 0, 1, 0, 0])[:, None, None]], axis=-1)
    np.testing.assert_array_equal(mfif.fuse(frames, align=False, restore=True)[..., 1], grey[2])
