"""`compare_filters`."""

import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import ndimage

import mfif
from mfif.cli import main
from mfif.comparison import _filter_settings, _filter_tasks, read_csv
from tests.fusion.scenes import texture

# Steps under a faint texture.
IMAGE = (0.2 + 0.5 * (np.indices((64, 80)).sum(0) // 36 % 2) + 0.1 * texture((64, 80))).astype(np.float32)


def blur(image, sigma=1.0):
    return ndimage.gaussian_filter(image, sigma, axes=(0, 1))


def compare(images=IMAGE, **options):
    return mfif.compare_filters(images, **{"pictures": False, **options})


def test_every_filter_has_settings_to_search():
    assert set(_filter_settings.LADDERS) == set(dir(mfif.filters))


def test_all_filters_get_the_same_noise():
    seen = []
    methods = {"spoils": lambda image: image.__imul__(0), "looks": lambda image: seen.append(image) or image}
    table = compare(filters=methods, noise=0.02)
    assert np.std(seen[0] - IMAGE) == pytest.approx(0.02, rel=0.05)
    assert table.metrics == ("psnr", "ssim")
    assert table.means["looks"]["psnr"] == pytest.approx(34, abs=0.3)
    assert f"Unfiltered, psnr is {table.means['looks']['psnr']:.2f}" in str(table)


def test_the_search_finds_what_trying_everything_does():
    ladders = {name: list(values) for name, values in _filter_settings.LADDERS["guided"].items()}
    ladders["eps"] = ladders["eps"][20:]
    table = compare(
        filters={"searched": "guided", "all": ("guided", ladders), "fixed": ("guided", {"radius": 8})}
    )
    assert table.settings["searched"] == table.settings["all"]
    assert table.settings["fixed"]["radius"] == 8
    assert table.means["searched"]["psnr"] > table.means["fixed"]["psnr"] > 26


@pytest.mark.parametrize("entry", ["domain_transform", (blur, {"sigma": [0.5, 1, 2, 4, 8]}), blur])
@pytest.mark.parametrize("smoothing", [0.3, 0.8])
def test_smoothing_is_matched(entry, smoothing, rng):
    trial, entrant = _filter_tasks.edges(IMAGE, 0, rng), _filter_settings.Filter(entry)
    result = entrant.run(trial, entrant.best_settings([trial], float.__neg__, smoothing), smoothing).image
    assert trial.smoothing(result) == pytest.approx(smoothing, abs=1e-4)
    assert trial.smoothing(IMAGE.mean() + (IMAGE - IMAGE.mean()) / 4) == pytest.approx(0.75, abs=1e-4)


def test_an_edge_preserving_filter_keeps_edges_better_than_a_blur():
    table = compare(filters=["guided", blur, np.copy], task="edges")
    assert table.means["guided"]["edge_kept"] > 0.9 > 0.5 > table.means["blur"]["edge_kept"]
    assert "removes only 0% of the texture" in str(*table.problems)


def test_a_blank_background_is_no_texture():
    table = compare([np.pad(IMAGE, 40), np.zeros((30, 30))], filters=["guided"], task="edges")
    assert table.values[0, 0, 0] > 0.9
    assert "scene 2: the image has no texture" in str(*table.problems)


def test_boundary_error_is_in_pixels():
    trial = _filter_tasks.refine(texture((256, 256)).astype(np.float32), 0, np.random.default_rng(0))
    error = trial.scores["boundary_error"]
    assert error(trial.truth) == 0
    assert error(ndimage.distance_transform_edt(trial.truth == 0) <= 3.3) == pytest.approx(3, rel=0.15)


def test_a_guide_helps_to_refine():
    def mine(image, guide):
        return mfif.filters.guided(image, 6, 1e-4, guide=guide)

    table = compare(texture((96, 96, 3)), filters=["guided", mine, np.copy], task="refine")
    guided, own, unfiltered = table.values[0, :, 0]
    assert guided <= own < unfiltered


def test_failures_are_reported_and_the_rest_go_on():
    methods = {"blur": blur, "levels": lambda image: image * 255, "nan": lambda image: image * np.nan}
    table = compare({"good": IMAGE, "deep": np.ones((20, 20), np.uint16), "tiny": IMAGE[:4]}, filters=methods)
    problems = {(problem.scene, problem.method): problem.message for problem in table.problems}
    assert "return floats within 0..1" in problems["good", "levels"]
    assert "NaN" in problems["good", "nan"]
    assert "data_range" in problems["deep", None]
    assert "at least 16 pixels" in problems["tiny", None]
    assert table.means["blur"]["psnr"] > 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "sharpen"}, "task is 'sharpen'; choose from denoise"),
        ({"filters": ["median"]}, "no filter 'median'"),
        ({"filters": []}, "filters is empty"),
        ({"images": []}, "images is empty"),
        ({"smoothing": 1}, "smoothing is 1"),
        ({"noise": -1}, "noise is -1"),
    ],
)
def test_mistakes_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        compare(**options)


@pytest.mark.parametrize("task", ["denoise", "edges", "refine"])
def test_command(task, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", sys.path.copy())
    Path("photos").mkdir()
    for name, image in ("grey", IMAGE), ("colour", texture((40, 50, 3))):
        mfif.io.imwrite(f"photos/{name}.png", (255 * image).astype(np.uint8))
    line = (
        f"compare-filters photos --task {task} -f guided --function Mean=scipy.ndimage:uniform_filter "
        "-f Mean:size=[3,9],axes=(0,1) --inset 2,3,16 -o t.csv -o r.html"
    )
    result = CliRunner().invoke(main, line.split())
    assert result.exit_code == 0, result.output
    table = read_csv("t.csv")
    assert (table.scenes, table.methods) == (("colour", "grey"), ("guided", "Mean"))
    assert np.isfinite(table.values).all()
    assert (table.seconds > 0).all()
    assert "Filters compared" in Path("r.html").read_text("utf-8")
