import csv
import json

import numpy as np
import pytest
from click.testing import CliRunner

import mfif
from mfif.cli import main


@pytest.fixture
def images(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images = rng.integers(0, 256, (3, 48, 50, 3), np.uint8)
    for name, image in zip("abf", images, strict=True):
        mfif.io.imwrite(f"{name}.png", image)
    return images


def run(line):
    return CliRunner().invoke(main, ["metrics", *line.split()])


def test_formats_agree_with_the_library(images):
    expected = mfif.metrics.evaluate(images[:2], images[2])
    stored = json.loads(run("a.png b.png --fused f.png --format json").stdout)
    assert stored == {"colour": "grey", "mfif": mfif.__version__, "format": 1, "scores": expected}
    rows = csv.DictReader(run("a.png b.png --fused f.png --format csv").stdout.splitlines())
    assert {row["metric"]: float(row["value"]) for row in rows} == expected
    table = " ".join(run("a.png b.png --fused f.png").stdout.split())
    assert f"q_cv {expected['q_cv']:.4f} lower" in table
    assert "8-bit grey" in table


def test_json_stays_valid_without_finite_scores(images):
    result = run("a.png b.png --fused a.png --truth a.png --metrics scd,psnr --format json")
    assert json.loads(result.stdout)["scores"] == {"scd": None, "psnr": "inf"}


def test_the_result_is_no_source_of_its_folder(images):
    assert run(". --fused f.png").stdout == run("a.png b.png --fused f.png").stdout != ""


def test_sixteen_bits_need_a_range(images):
    mfif.io.imwrite("deep.tif", images[2] * np.uint16(257))
    refused = run("a.png b.png --fused deep.tif")
    assert refused.exit_code == 1
    assert "deep.tif is uint16" in refused.stderr
    assert "--data-range" in refused.stderr
    assert run("a.png b.png --fused deep.tif --data-range 65535").stdout == run("a.png b.png -f f.png").stdout


def test_a_wrong_size_names_both_files(images):
    mfif.io.imwrite("small.png", images[2, :20])
    assert "small.png has shape (20, 50, 3), but a.png has" in run("a.png b.png --fused small.png").stderr


def test_list():
    assert [line.split()[0] for line in run("--list").stdout.splitlines()[1:]] == list(mfif.metrics.names())
