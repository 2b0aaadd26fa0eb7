import itertools
import time
import tracemalloc

import numpy as np
import pytest
import tifffile
from PIL import Image

import mfif
from mfif import io
from mfif.core.progress import progress
from tests.cli.running import QUICK, error_line, run, succeed
from tests.io.samples import PROFILE, camera_exif, save_frames, stripes

FRAMES = stripes()
CENTRES = np.s_[32, [32, 96, 160]]


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def paths(tmp_path):
    return save_frames(tmp_path / "stack", FRAMES)


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("sources", ["stack", "stack/Z*.PNG", "stack/z1.png stack/z10.png stack/z2.png"])
def test_maps_count_frames_in_natural_order(paths, sources):
    paths[2].rename("stack/z10.png")
    maps = ("--index-map", "i.png", "--depth-map", "d.tif", "--confidence-map", "c.tif")
    succeed("fuse", *sources.split(), "-o", "out.png", *maps)
    expected = mfif.fuse(FRAMES, full_output=True)
    assert io.imread("i.png")[CENTRES].tolist() == [0, 1, 2]
    np.testing.assert_allclose(io.imread("d.tif")[CENTRES], [0, 1, 2], atol=0.25)
    np.testing.assert_array_equal(io.imread("c.tif"), expected.confidence, strict=True)
    np.testing.assert_array_equal(io.imread("out.png"), expected.image, strict=True)


def test_a_png_depth_map_spans_its_range(paths):
    succeed("fuse", "stack", "-o", "out.png", "--depth-map", "d.png")
    np.testing.assert_allclose(io.imread("d.png")[CENTRES] / 65535, [0, 0.5, 1], atol=0.125)


@pytest.mark.parametrize(("source", "target"), list(itertools.product(["png", "tif"], repeat=2)))
def test_every_level_of_a_16_bit_ramp_survives(source, target):
    ramp = np.arange(4000, dtype=np.uint16).reshape(40, 100, 1) + np.uint16([0, 20000, 60000])
    for name in "ab":
        io.imwrite(f"{name}.{source}", ramp)
    succeed("fuse", f"a.{source}", f"b.{source}", "-o", f"out.{target}")
    np.testing.assert_array_equal(io.imread(f"out.{target}"), ramp, strict=True)


def test_dim_16_bit_files_keep_their_scale_and_decisions():
    grey = FRAMES[..., 0]
    for name, frames in {"8": grey, "dim": grey.astype(np.uint16), "12": grey * np.uint16(16)}.items():
        tifffile.imwrite(f"{name}.tif", frames, imagej=True, metadata={"axes": "ZYX"})
        succeed("fuse", f"{name}.tif", "-o", f"{name}-out.tif", "--index-map", f"{name}-index.tif")
        image = io.imread(f"{name}-out.tif")
        assert image.dtype == frames.dtype
        np.testing.assert_allclose(image / (16 if name == "12" else 1), io.imread("8-out.tif"), atol=1)
        np.testing.assert_array_equal(io.imread(f"{name}-index.tif"), io.imread("8-index.tif"))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize(("choice", "lens"), [((), "lens 1"), (("--reference", "-1"), "lens 2")])
def test_rotated_once_with_the_reference_s_tags_and_profile(suffix, choice, lens):
    for number, frame in enumerate(FRAMES):
        exif = camera_exif(6, f"lens {number}")
        Image.fromarray(frame).save(f"{number}.jpg", exif=exif, icc_profile=PROFILE, quality=100)
    succeed("fuse", ".", "-o", f"out.{suffix}", *QUICK, *choice)
    with Image.open(f"out.{suffix}") as image:
        assert image.info["icc_profile"] == PROFILE
        assert image.getexif().get(274, 1) == 1
        assert image.getexif().get_ifd(34665)[42036] == lens
        assert np.abs(np.asarray(image) - np.rot90(FRAMES.mean(0), -1)).mean() < 3


def test_one_channel_decides_for_all_in_measured_values():
    slices = np.broadcast_to(np.arange(3)[:, None, None], FRAMES.shape[:3])
    values = np.stack([FRAMES[..., 0], slices], axis=1).astype(np.uint16)
    metadata = {"axes": "ZCYX", "unit": "um"}
    tifffile.imwrite("cells.tif", values, imagej=True, resolution=(4, 4), metadata=metadata)
    choices = ("--focus-channel", 0, "--no-align", "--no-blend", "--index-map", "index.tif")
    succeed("fuse", "cells.tif", "-o", "out.tif", *choices)
    out, index = tifffile.imread("out.tif"), tifffile.imread("index.tif")
    assert index[CENTRES].tolist() == [0, 1, 2]
    np.testing.assert_array_equal(out[1], index)
    np.testing.assert_array_equal(out[0], np.choose(index, values[:, 0]))
    for name in ("out.tif", "index.tif"):
        assert io.read_image(name)[1].pixel_size == (0.25, 0.25)


@pytest.mark.parametrize("choices", [QUICK, ("--crop",)])
def test_alpha_changes_no_colour_and_is_kept(tmp_path, choices):
    frames = np.array([frame[:60, 2 * i : 180 + 2 * i] for i, frame in enumerate([FRAMES[1]] * 3)])
    save_frames(tmp_path / "rgb", frames)
    save_frames(tmp_path / "rgba", np.concatenate([frames, frames[..., :1] | 1], axis=-1))
    succeed("fuse", "rgb", "-o", "rgb.png", *choices)
    succeed("fuse", "rgba", "-o", "rgba.png", *choices)
    plain, with_alpha = io.imread("rgb.png"), io.imread("rgba.png")
    np.testing.assert_array_equal(with_alpha[..., :3], plain)
    assert (plain.shape[1] < 180) == ("--crop" in choices)
    expected = frames[1, ..., 0] | 1 if choices == QUICK else plain[..., 0]
    assert np.abs(with_alpha[..., 3] - expected.astype(int)).mean() < 2


def test_a_method_s_options_are_passed(paths):
    succeed("fuse", "stack", "-o", "out.png", "--no-align", "-m", "lp", "-s", "levels=1")
    np.testing.assert_array_equal(io.imread("out.png"), mfif.fuse(FRAMES, method="lp", align=False, levels=1))
    assert (io.imread("out.png") != mfif.fuse(FRAMES, method="lp", align=False)).any()


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_earlier_results_are_not_frames(tmp_path, paths, suffix, caplog):
    arguments = ("-o", f"stack/out.{suffix}", "--index-map", "stack/index.png", "--overwrite", *QUICK)
    succeed("fuse", "stack", *arguments)
    before = files_in(tmp_path)
    succeed("fuse", "stack", *arguments)
    succeed("fuse", *sorted(before), *arguments)
    assert files_in(tmp_path) == before
    assert f"Passing over stack/out.{suffix}" in caplog.text


def test_partial_results_can_be_fused_again(paths):
    succeed("fuse", *paths[:2], "-o", "near.png", *QUICK)
    succeed("fuse", "near.png", paths[2], "-o", "out.png", *QUICK)
    np.testing.assert_allclose(io.imread("out.png"), np.average(FRAMES, 0, [1, 1, 2]), atol=1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("stack/z1.png -o out.png", "at least two frames, but got only stack/z1.png"),
        ("stack/z1.png gone.png -o out.png", "gone.png: No such file"),
        ("stack small.png -o out.png", "small.png is 192 × 8"),
        ("stack cut.png -o out.png", "cut.png: the file is damaged"),
        ("nan.tif -o out.tif", "nan.tif (frame 1) holds NaN"),
        ("nan.tif -o out.png", "write a .tif"),
        ("stack -o stack/z1.png --overwrite", "z1.png is an input"),
        ("stack -o small.png", "pass --overwrite"),
        ("stack -o out.png --index-map small.png", "pass --overwrite"),
        ("stack -o out.png --index-map stack/../out.png", "are one file"),
        ("stack -o out.png --index-map index.jpg", "JPEG would alter"),
        ("stack -o nowhere/out.png", "no folder nowhere"),
        ("stack -o out", "end the name in"),
        ("stack -o out.png --reference 3", "numbered 0 to 2"),
        ("stack -o out.png --max-pixels 1000", "over the limit of 1,000"),
        ("stack -o out.png --focus-channel 3", "focus_channel is 3"),
        ("stack -o out.png --set radios=3", "radios"),
        ("stack -o out.png --set crop=true", "crop is not one"),
        ("stack -o out.png --model small.png", "small.png"),
    ],
)
def test_an_error_is_one_line_and_changes_no_file(tmp_path, paths, arguments, cause):
    io.imwrite("small.png", FRAMES[0, :8])
    (tmp_path / "cut.png").write_bytes(paths[0].read_bytes()[:-100])
    floats = FRAMES[:2, ..., 0].astype(np.float32)
    tifffile.imwrite("nan.tif", floats * np.float32([1, np.nan, 1])[:, None, None][:2])
    before = files_in(tmp_path)
    assert cause in error_line(run("fuse", *arguments.split()))
    assert files_in(tmp_path) == before


def test_ctrl_c_while_writing_a_map_leaves_nothing(tmp_path, paths, monkeypatch):
    def interrupted(path, *_, **__):
        path.write_text("half")
        raise KeyboardInterrupt

    before = files_in(tmp_path)
    monkeypatch.setattr(tifffile, "imwrite", interrupted)
    assert run("fuse", "stack", "-o", "out.png", "--index-map", "index.tif", *QUICK).exit_code == 1
    assert files_in(tmp_path) == before


def test_memory_does_not_grow_with_the_files(tmp_path):
    def peak(count):
        save_frames(tmp_path / str(count), [np.tile(FRAMES[0], (6, 2, 1))] * count, "{}.jpg")
        tracemalloc.start()
        try:
            succeed("fuse", count, "-o", f"{count}.jpg", *QUICK)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(2)  # loads the kernels
    assert peak(60) < 1.3 * peak(10)


@pytest.mark.parametrize(("step", "quiet", "shown"), [(0, False, False), (9, False, True), (9, True, False)])
def test_only_long_runs_show_progress(monkeypatch, capsys, step, quiet, shown):
    clock = itertools.count(step=step)
    monkeypatch.setattr(time, "monotonic", lambda: next(clock))
    with progress(3, "frame", quiet) as advance:
        for _ in range(3):
            advance()
    assert ("3/3" in capsys.readouterr().err) == shown
