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
