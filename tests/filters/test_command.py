"""`mfif filter`."""

import os
import subprocess
import sys

import numpy as np
import pytest

from mfif import filters
from mfif.io import Metadata, imread, imwrite, read_image
from tests.cli.running import error_line, run, succeed
from tests.filters.test_standard import FILTERS


@pytest.fixture
def image(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    pixels = rng.integers(20000, 30000, (20, 30, 3), np.uint16)
    imwrite("in.tif", pixels, Metadata(dpi=(300, 300)))
    return pixels


@pytest.mark.parametrize("apply", FILTERS.values(), ids=FILTERS)
def test_gives_what_the_library_gives(image, apply):
    settings = [f"--{name.replace('_', '-')}={value}" for name, value in apply.keywords.items()]
    succeed("filter", apply.func.__name__, "in.tif", "-o", "out.tif", *settings)
    result, metadata = read_image("out.tif")
    np.testing.assert_array_equal(result, apply(image), strict=True)
    assert metadata.dpi == (300, 300)


def test_help_lists_every_filter_and_explains_its_options():
    assert all(name in succeed("filter", "--help").output for name in filters.__all__)
    text = " ".join(succeed("filter", "domain-transform", "--help").output.split())
    assert "--sigma-s FLOAT The reach in pixels. [required]" in text
    assert "--mode [recursive|normalised|interpolated]" in text


def test_a_guide_from_a_file(image):
    guide = np.uint8(image[::-1, :, 0] >> 8)
    imwrite("guide.png", guide)
    succeed("filter", "guided", "in.tif", "-o", "out.png", "--radius=2", "--eps=0.01", "--guide=guide.png")
    np.testing.assert_array_equal(imread("out.png"), filters.guided(image, 2, 0.01, guide=guide))


@pytest.mark.parametrize("channels", [1, 3])
def test_transparency_passes_through(image, channels):
    colour, alpha = image[..., :channels], image[::-1, :, 0]
    imwrite("in.png", np.dstack([colour, alpha]))
    succeed("filter", "total_variation", "in.png", "-o", "out.png")
    np.testing.assert_array_equal(imread("out.png"), np.dstack([filters.total_variation(colour), alpha]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in.tif -o in.tif --overwrite", "in.tif is an input"),
        ("in.tif -o small.png --guide small.png --overwrite", "small.png is an input"),
        ("in.tif -o small.png", "small.png exists"),
        ("missing.tif -o out.tif", "missing.tif"),
        ("in.tif -o out.xyz", "end the name in .tif"),
        ("in.tif -o out.tif --guide small.png", "guide has (5, 5) pixels"),
        ("in.tif -o out.tif --iterations 0", "iterations is 0"),
        ("in.tif -o out.tif --device cuda", "no CUDA path"),
    ],
)
def test_an_error_is_one_line_and_changes_no_file(image, tmp_path, arguments, message):
    imwrite("small.png", image[:5, :5])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in error_line(run("filter", "perona_malik", "--sigma-r=0.1", *arguments.split()))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_file_in_place_of_the_name_lists_the_filters(image):
    result = run("filter", "in.tif", "-o", "out.tif")
    assert result.exit_code == 2
    assert "'in.tif' is not a filter; name one of bilateral, " in result.stderr


def test_help_prints_into_a_pipe_of_any_code_page():
    command = [sys.executable, "-m", "mfif", "filter", "perona_malik", "--help"]
    environment = os.environ | {"PYTHONIOENCODING": "cp932"}  # It lacks even the help's ².
    assert (
        b"--conductance" in subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    )
