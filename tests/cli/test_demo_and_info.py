import re

import pytest
from click.testing import CliRunner

import mfif
from mfif.cli import _info, main


def test_demo_draws_a_picture_and_beats_both_sources(tmp_path):
    arguments = ["demo", "-o", str(tmp_path / "demo.png")]
    *sources, fused = map(float, re.findall(r"\d+\.\d", CliRunner().invoke(main, arguments).stdout)[:3])
    assert fused > max(sources) + 8
    assert mfif.io.imread(tmp_path / "demo.png").std() > 30
    assert "--overwrite" in CliRunner().invoke(main, arguments).output


def test_info_names_the_provider_that_loads():
    assert re.search(r"provider +(CPU|CUDA)ExecutionProvider", CliRunner().invoke(main, ["info"]).output)


@pytest.mark.parametrize(
    ("versions", "remedy"),
    [
        ({"numpy": "2.5.1", "onnxruntime-gpu": "1.32"}, ""),
        ({"numpy": "2.10.0", "numba-cuda": "0.30"}, "numpy<2.5"),
        ({"numpy": "2.4.6", "onnxruntime": "1.32", "onnxruntime-gpu": "1.32"}, "pip uninstall"),
    ],
)
def test_info_knows_the_conflicts(versions, remedy):
    found = _info.conflicts(versions)
    assert len(found) == bool(remedy)
    assert remedy in "".join(found)


@pytest.mark.parametrize(
    ("trial", "capability", "remedy"),
    [
        (0, (9, 0), None),
        (9, (9, 0), "differs from the CPU's"),
        (
            RuntimeError("libcudnn.so.9:\nnot found"),
            (9, 0),
            "libcudnn.so.9: not found.*install the cuda extra",
        ),
        (RuntimeError("no kernel image"), (6, 1), "compute capability 6.1, and 7.5 is needed"),
        (MemoryError(), (9, 0), "memory is full"),
    ],
)
def test_info_tries_a_fusion_on_the_gpu(trial, capability, remedy, monkeypatch):
    fuse = mfif.fuse

    def on_a_mock_gpu(frames, device, **options):
        if device == "cuda" and isinstance(trial, Exception):
            raise trial
        return fuse(frames, **options) + (trial if device == "cuda" else 0)

    monkeypatch.setattr(mfif, "fuse", on_a_mock_gpu)
    found = _info.gpu_obstacle(capability, {"onnxruntime-gpu": "1.32"})
    assert re.search(remedy, found) if remedy else found is None


@pytest.mark.cuda
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_the_trial_fusion_agrees(network_device):
    assert _info.gpu_obstacle((9, 0), {"onnxruntime-gpu": "1.32"}) is None
