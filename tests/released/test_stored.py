"""What a user of 0.1.0 stored still serves. Training, batches and tables test their own files."""

import json

import numpy as np
import pytest

import mfif
from tests.cli.running import succeed
from tests.released.stand_ins import scene


@pytest.fixture(scope="module")
def stored(data):
    folder = data.parent / "released/0.1.0"
    if not folder.is_dir():
        pytest.skip(f"{folder} does not hold the files that 0.1.0 wrote")
    return folder


@pytest.mark.parametrize("count", [2, 3])
def test_its_model_fuses(stored, count):
    near, far, _ = scene()
    frames = [near, far, far][:count]
    own = mfif.fuse(frames, model=stored / "own.onnx", align=False, blend=False, full_output=True)
    assert np.array_equal(own.image, np.choose(own.index[..., None], frames))
    shipped = mfif.fuse(frames, align=False, blend=False, full_output=True)
    assert not np.array_equal(own.confidence, shipped.confidence)


def test_its_model_fuses_from_the_command_line(stored, tmp_path):
    succeed("fuse", stored / "shots/fly", "-o", tmp_path / "fly.tif", "--model", stored / "own.onnx")
    assert mfif.io.imread(tmp_path / "fly.tif").shape == (128, 128, 3)


def test_its_transforms_mean_what_they_did(stored, tmp_path):
    """A script that reads the old file can read a new one, and finds the same motion in it."""
    old = json.loads((stored / "transforms.json").read_text("utf-8"))
    succeed("align", stored / "shots/fly", "-o", tmp_path / "transforms.json")
    new = json.loads((tmp_path / "transforms.json").read_text("utf-8"))
    assert old.keys() <= new.keys()
    assert [new[key] for key in ("reference", "width", "height", "area")] == [1, 128, 128, old["area"]]
    corners = np.array([[0, 127, 0, 127], [0, 0, 127, 127], [1, 1, 1, 1]])
    for before, after in zip(old["frames"], new["frames"], strict=True):
        assert before.keys() <= after.keys()
        np.testing.assert_allclose(after["transform"] @ corners, before["transform"] @ corners, atol=0.1)
        np.testing.assert_allclose(after["gain"], before["gain"], atol=0.01)


def test_its_results_are_read_and_not_taken_for_frames(stored):
    assert mfif.io.imread(stored / "fused/fly.tif").shape == (128, 128, 3)
    assert set(np.unique(mfif.io.imread(stored / "fused/fly_index.tif"))) <= {0, 1}
    assert len(mfif.io.open_stack([stored / "shots/fly", stored / "fused/fly.tif"])) == 2
