"""Training the restoration network, and its agreement with the runtime."""

import numpy as np
import pytest
from click.testing import CliRunner

import mfif
from mfif.cli import main
from mfif.core.frames import read_frames
from mfif.core.source import as_source
from mfif.fusion import Request, find_method
from mfif.models.runtime import RESTORER, YNET
from tests.fusion.scenes import stripes, texture

torch = pytest.importorskip("torch", reason="the train extra is not installed")

from mfif.models.training import restorer_loop  # noqa: E402
from mfif.models.training.restorer import planes, restored  # noqa: E402
from mfif.models.training.restorer_file import load_restorer  # noqa: E402


@pytest.mark.parametrize("reduction", [1, 2])
def test_the_runtime_agrees_with_pytorch(reduction):
    frames = stripes(3, (64, 96, 3))[0] / np.float32(255)
    fused = find_method("ynet").fuse(
        read_frames(as_source(frames)), Request(restore=True), reduction=reduction
    )
    detail, *others, (least, most, white, _), _ = fused.restorable.candidates
    detail = np.moveaxis(detail, 0, -1).repeat(reduction, 0).repeat(reduction, 1)
    images = torch.tensor(np.stack([fused.image, detail, *others]) / white).permute(0, 3, 1, 2)[None]
    with torch.no_grad():
        expected = restored(images, load_restorer(RESTORER)(planes(images, reduction)))[0].permute(1, 2, 0)
    result = mfif.fuse(frames, align=False, reduction=reduction)
    assert abs(result - fused.image).max() > 0.01
    np.testing.assert_allclose(result, (expected.numpy() * white).clip(least, most), atol=1e-4)


def test_the_command_fine_tunes_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(restorer_loop, "ROUND", 2)
    (tmp_path / "photos").mkdir()
    mfif.io.imwrite(tmp_path / "photos/a.png", (255 * texture((256, 256, 3))).astype(np.uint8))
    own = tmp_path / "own.onnx"

    def train(*words):
        words = "train", tmp_path / "photos", "-o", own, "--batch", 2, "-q", *words
        return CliRunner().invoke(main, list(map(str, words)))

    assert "not a restoration model" in train("--network", "restoration", "--init", YNET).output
    assert "--pairs does not go" in train("--network", "restoration", "--pairs", tmp_path).output
    assert train("--network", "restoration", "--init", "shipped", "--steps", 2).exit_code == 0
    assert "pass --network restoration" in train("--resume", "--overwrite").output
    frames = stripes(3, (48, 72, 3))[0] / np.float32(255)
    change = abs(mfif.fuse(frames, restore=own) - mfif.fuse(frames))
    assert 0 < change.mean() < 0.01
    resumed = restorer_loop.Trainer(
        mfif.cli._material.load(tmp_path / "photos", None), restorer_loop.Settings(4, 2, 1e-4)
    )
    resumed.resume(torch.load(f"{own}.ckpt"))
    assert resumed.done == 2
    assert torch.isfinite(resumed.round())
