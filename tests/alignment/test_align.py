"""`mfif.align` and `mfif align` as stages on their own."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

import mfif
from mfif.cli import main
from tests.alignment.stacks import corner_error, psnr, tilted


@pytest.fixture(scope="module")
def stack():
    return tilted(5, breathing=0.06, shake=2, flicker=0.3)


@pytest.fixture
def folder(stack, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    for number, frame in zip((1, 2, 3, 10, 11), stack[0], strict=True):
        mfif.io.imwrite(f"in/z{number}.png", frame)
    return tmp_path


def run(*arguments):
    return CliRunner().invoke(main, ["align", *arguments])


def test_fusing_its_frames_matches_the_one_step_run(stack):
    result, direct = mfif.align(stack[0]), mfif.fuse(stack[0], full_output=True)
    np.testing.assert_array_equal(result.transforms, direct.transforms)
    assert psnr(mfif.fuse(result.frames, align=False), direct.image) > 42
    assert mfif.fuse(stack[0], crop=True).shape == direct.image[result.area].shape


def test_its_frames_need_no_more_alignment(stack):
    again = mfif.align(mfif.align(stack[0]).frames)
    assert (again.transforms == np.eye(3)).all()
    assert (again.gains == 1).all()


def test_frames_are_new_arrays_like_the_input(stack):
    frames = np.array(stack[0])[..., 0]
    result = mfif.align(frames)
    assert (np.array(result.frames).shape, result.frames[-1].dtype) == (frames.shape, frames.dtype)
    assert len(result.frames[1:3]) == 2
    np.testing.assert_array_equal(result.frames[2], frames[2])
    assert not np.shares_memory(result.frames[2], frames)


def test_an_iterator_is_aligned_to_its_first_frame(stack):
    frames = [frame[..., 0] for frame in stack[0]]
    np.testing.assert_array_equal(mfif.align(iter(frames)).frames, mfif.align(frames, reference=0).frames)


def test_each_device_agrees(device):
    frames, transforms, _ = tilted(2, (48, 48), channels=1, blur=1, shake=2, flicker=0.5)
    result = mfif.align(frames, device=device)
    assert corner_error(result.transforms, transforms, (48, 48)) < 0.2
    np.testing.assert_allclose(result.frames[0], mfif.align(frames).frames[0], atol=1)


def test_the_command_writes_frames_and_transforms(stack, folder):
    assert run("in", "-o", "out").exit_code == 0
    expected, table = mfif.align(stack[0]), json.loads((folder / "out/transforms.json").read_text())
    assert (table["format"], table["reference"], table["width"]) == (1, 2, 160)
    assert table["frames"][3]["name"].endswith("z10.png")
    np.testing.assert_array_equal([frame["transform"] for frame in table["frames"]], expected.transforms)
    np.testing.assert_array_equal(list(mfif.io.open_stack("out")), expected.frames)


def test_the_command_crops_and_keeps_the_given_order(stack, folder):
    assert run("in/z3.png", "in/z2.png", "in/z1.png", "-o", "out", "--crop", "--format", "png").exit_code == 0
    expected = mfif.align(stack[0][2::-1], crop=True)
    np.testing.assert_array_equal(mfif.io.imread("out/frame_0.png"), expected.frames[0])


def test_the_command_can_write_the_transforms_alone(folder):
    assert run("in", "-o", "motion.json").exit_code == 0
    assert {path.name for path in folder.iterdir()} == {"in", "motion.json"}


def test_the_command_replaces_nothing_unasked(folder):
    assert "holds the frames" in run("in", "-o", "in", "--overwrite").output
    assert "is a file" in run("in", "-o", "in/z1.png", "--overwrite").output
    run("in", "-o", "out")
    assert "--overwrite" in run("in", "-o", "out").output
    assert run("in", "-o", "out", "--overwrite").exit_code == 0


def test_the_command_names_an_unrelated_frame_and_writes_nothing(stack, folder):
    mfif.io.imwrite("in/z11.png", tilted(2, seed=9)[2])
    result = run("in", "-o", "out")
    assert result.exit_code == 1
    assert "z11.png cannot be aligned" in result.output
    assert not (folder / "out").exists()
