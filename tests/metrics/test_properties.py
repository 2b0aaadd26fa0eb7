"""What holds for every metric, on any input."""

import pickle
import re
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from mfif import metrics
from mfif.metrics import _gradient, _tiles, describe, evaluate

SIX = ["q_mi", "q_g", "q_abf", "q_m", "q_y", "q_cb"]


@st.composite
def triples(draw):
    """Two sources that are each sharp on one side, and a fusion of some quality."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.integers(44, 70)), draw(st.integers(44, 70))
    sharp = gaussian_filter(rng.random(shape), draw(st.floats(0, 1))) * draw(st.integers(120, 255))
    soft, left = gaussian_filter(sharp, 2), np.arange(shape[1]) < 20
    fused = sharp + rng.normal(0, draw(st.floats(0, 20)), shape)
    images = np.where(left, sharp, soft), np.where(left, soft, sharp), fused
    return np.clip(images, 0, 255).round().astype(np.uint8)


@given(triples())
def test_swapped_sources(images):
    a, b, fused = images
    # The toolboxes' quirks make these depend on the order.
    ordered = {"q_c", "q_te", "fmi", "fmi_pixel", "fmi_gradient", "fmi_dct", "fmi_wavelet"}
    names = [n for n in metrics.names() if describe(n).reads != "truth" and n not in ordered]
    assert evaluate([b, a], fused, names) == pytest.approx(evaluate([a, b], fused, names), rel=1e-6)


@given(triples())
def test_bounds(images):
    scores = evaluate(images[:2], images[2], "all", truth=images[0])
    assert {n: v for n, v in scores.items() if not describe(n).range[0] <= v <= describe(n).range[1]} == {}
    assert scores["q_abf_kumar"] + scores["l_abf"] + scores["n_abf"] == pytest.approx(1)


@given(
    triples(),
    st.sampled_from(
        [("f4", 1, None), ("f8", 1, None), ("f8", 255, 255), (">u2", 4095, 4095), ("i8", 255, 255)]
    ),
)
def test_same_score_in_any_type(images, kind):
    dtype, white, data_range = kind
    scaled = (images * float(white) / 255).astype(dtype)
    assert evaluate(scaled[:2], scaled[2], data_range=data_range) == evaluate(images[:2], images[2])


@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.float32, 1)])
def test_no_overflow(dtype, white):
    image = np.tile([0, 200 * white / 255], (8, 4)).astype(dtype)
    assert metrics.sd(image, image, image) == 100


def test_identical_images_score_the_best(rng):
    x = rng.integers(0, 256, (50, 60), np.uint8)
    best = dict.fromkeys(["q_y", "q_c", "q_e", "q_cb", "fmi", "mef_ssim", "viff"], 1)
    best |= {"q_mi": 2, "q_m": 3, "ssim_sum": 2, "vif_sum": 2, "q_cv": 0, "q_sf": 0, "ce": 0, "n_abf": 0}
    assert evaluate([x, x], x, best) == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize("level", [0, 77])
def test_zero_over_zero_is_nan_and_silent(level):
    flat = np.full((48, 48), level, np.uint8)
    with np.errstate(all="raise"):
        scores = evaluate([flat, flat], flat, "all", truth=flat)
    assert np.isnan([scores[name] for name in ("q_mi", "q_m", "q_sf", "q_p", "scd", "vif_sum")]).all()
    assert np.isnan([scores["q_abf"], scores["q_cb"]]).tolist() == [level == 0] * 2  # The frame is an edge.
    assert [scores["en"], scores["sd"], scores["q_y"], scores["fmi"]] == pytest.approx([0, 0, 1, 1])


def test_scd_is_undefined_for_a_copy_of_a_source(rng):
    a, b = rng.random((2, 20, 20))
    assert np.isnan(metrics.scd(a, b, a))


def test_colour_rules(rng):
    rgb = rng.integers(0, 256, (3, 30, 40, 3), np.uint8)
    grey = np.floor(rgb @ [0.298936021293775, 0.587043074451121, 0.114020904255103] + 0.5).astype(np.uint8)
    opaque = np.dstack([rgb[1], np.full((30, 40), 255, np.uint8)])
    expected = evaluate(grey[:2], grey[2], SIX)
    assert evaluate(rgb[:2], rgb[2], SIX) == expected
    assert evaluate([rgb[0] / 255, opaque], grey[2], SIX) == expected
    each = [metrics.q_abf(*rgb[..., channel]) for channel in range(3)]
    assert metrics.q_abf(*rgb, colour="channels") == pytest.approx(np.mean(each))


@pytest.mark.parametrize("channels", [(), (3,)])
def test_strided_and_read_only_input(rng, channels):
    images = rng.integers(0, 256, (3, 90, 50, *channels), np.uint8)[:, ::-2]
    images.flags.writeable = False
    np.testing.assert_equal(
        evaluate(iter(images[:2]), images[2]), evaluate(images[:2].copy(), images[2].copy())
    )


@pytest.mark.parametrize("name", metrics.names())
def test_least_size_works_and_less_is_refused(rng, name):
    least = describe(name).least_size
    a, b = rng.random((2, least, least + 20))
    assert np.isfinite(evaluate([a, b], (a + b) / 2, name, truth=a)[name])
    if least > 1:
        with pytest.raises(ValueError, match=f"too small for the window of {name}, .* {least}×{least}"):
            evaluate([a[1:], b[1:]], a[1:], name, truth=a[1:])


X = np.zeros((12, 12))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.q_g(X, X[:9], X), r"b has shape \(9, 12\), but a has \(12, 12\)"),
        (lambda: metrics.q_g(X, X, X + np.nan), "fused holds NaN"),
        (lambda: metrics.q_g(X + 200, X, X), "a is float64 with values from 200 to 200; .* data_range"),
        (lambda: metrics.q_g(X - 0.1, X, X), "data_range"),
        (lambda: metrics.q_g(X.astype(np.uint16), X, X), "uint16 .* data_range"),
        (lambda: metrics.q_g(X + 300, X, X, data_range=255), "outside 0 to data_range=255"),
        (lambda: metrics.q_g(X, X, X, data_range=0), "data_range is 0"),
        (lambda: metrics.q_g(X[0], X, X), r"a has shape \(12,\)"),
        (lambda: metrics.q_g(*np.zeros((3, 3, 12, 12))), "neither grey nor RGB"),
        (lambda: metrics.q_g(X, X, X, variant="vifb"), "no variant 'vifb'. Choose from 'yliu'"),
        (lambda: metrics.q_g(X, X, X, colour="lab"), "colour is 'lab'"),
        (lambda: evaluate([X, X], X, ["Qabf"]), "no metric 'Qabf'; choose from q_abf"),
        (lambda: evaluate([X, X, X], X, ["q_y"]), "q_y is defined for two sources, not 3; .* q_abf"),
        (lambda: evaluate([X], X), "at least two sources"),
        (lambda: evaluate([X, X], X, ["psnr"]), "psnr needs a ground truth"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_intermediates_are_shared(rng, monkeypatch):
    tiles, polar = [], _gradient.polar
    monkeypatch.setattr(_gradient, "polar", lambda responses: tiles.append(1) or polar(responses))
    evaluate(rng.random((2, 20, 20)), rng.random((20, 20)), ["q_g", "q_g_yliu", "q_abf", "q_abf_vifb"])
    assert len(tiles) == 1


def test_threads_agree(rng):
    images = rng.random((3, 300, 400))
    with ThreadPoolExecutor(3) as pool:
        scores = list(pool.map(lambda _: evaluate(images[:2], images[2], SIX), range(3)))
    assert scores == [evaluate(images[:2], images[2], SIX)] * 3


def test_default_set_would_fit_twelve_megapixels_in_two_gigabytes(rng, monkeypatch):
    monkeypatch.setattr(_tiles, "parallel", lambda function, count, cost: [function(0, count)])
    images = rng.integers(0, 256, (3, 600, 800, 3), np.uint8) // 128 * 128
    evaluate(images[:2, :50, :50], images[2, :50, :50], truth=images[0, :50, :50])
    tracemalloc.start()
    evaluate(images[:2], images[2], truth=images[0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak / (600 * 800) * 12e6 < 1.5e9


def test_functions_know_their_facts():
    assert (metrics.q_cv.direction, metrics.q_m.range, metrics.psnr.direction) == ("lower", (0, 3), "higher")
    assert "Chen and Blum" in metrics.q_cb.paper
    assert pickle.loads(pickle.dumps(metrics.q_cb)) is metrics.q_cb


def test_docs_list_every_metric_with_its_facts():
    page = (Path(__file__).parents[2] / "docs/metrics.md").read_text("utf-8")
    listed = re.findall(r"^\| `(\w+)` \| (higher|lower|nearest zero) \| [^|]+ \| ([^|]+) \|", page, re.M)
    assert sorted(listed) == [(m.name, m.direction, m.toolbox) for m in map(describe, metrics.names())]


def test_floats_that_overshoot_are_to_be_clipped(rng):
    a, b = rng.random((2, 16, 16))
    with pytest.raises(ValueError, match="clip it"):
        metrics.q_abf(a, b, a - 0.1)
