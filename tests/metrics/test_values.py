"""The metrics against numbers from elsewhere."""

import functools
import json
from pathlib import Path

import numpy as np
import pytest
import pywt
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from mfif import metrics
from mfif.io import imread
from mfif.kernels.metrics.elementary import arctangent, sigmoid
from mfif.kernels.metrics.features import feature_information
from mfif.metrics import _tiles
from tests.metrics import naive

FOLDER = Path(__file__).with_name("golden")
GOLDEN = json.loads((FOLDER / "golden.json").read_text())


@functools.cache
def triple(case):
    return [imread(FOLDER / f"{case}_{role}.png") for role in ("a", "b", "fused")]


def test_every_metric_has_a_golden_value():
    assert sum(map(len, GOLDEN.values())) == 269
    assert set(metrics.names()) == set(GOLDEN["average"]) | {"psnr", "ssim", "fmi_wavelet"}


@pytest.mark.parametrize(("case", "name"), [(case, name) for case in GOLDEN for name in GOLDEN[case]])
def test_golden(case, name):
    base, _, variant = (name, "", None) if hasattr(metrics, name) else name.rpartition("_")
    value = getattr(metrics, base)(*triple(case), variant=variant)
    # On flat fields q_cb divides filter outputs that nearly vanish.
    assert value == pytest.approx(
        GOLDEN[case][name], rel=1e-6 if (case, name) == ("flat", "q_cb") else 1e-9, abs=0
    )


@pytest.mark.parametrize("columns", [32, 512])
def test_golden_when_evaluated_together_whatever_the_tiles(monkeypatch, columns):
    monkeypatch.setattr(_tiles, "COLUMNS", columns)
    *sources, fused = triple("odd")
    assert metrics.evaluate(sources, fused, GOLDEN["odd"]) == pytest.approx(GOLDEN["odd"], rel=1e-9, abs=0)


def test_fmi_wavelet_is_that_of_the_mosaics_of_bands():
    def mosaic(image):
        bands = pywt.coeffs_to_array(pywt.wavedec2(np.float64(image), "dmey", level=1))[0]
        (low, vertical), (horizontal, diagonal) = (np.hsplit(half, 2) for half in np.vsplit(bands, 2))
        return np.block([[low, horizontal], [vertical, diagonal]])

    mosaics = np.array([mosaic(image) for image in triple("odd")])
    expected = feature_information(mosaics) / (2 * mosaics[0, 2:, 2:].size)
    assert metrics.fmi(*triple("odd"), variant="wavelet") == pytest.approx(expected, rel=1e-6)


def test_average_of_lytro_pairs(data):
    published = {"q_mi": 0.8699, "q_g": 0.5231, "q_abf": 0.5844, "q_m": 0.3688, "q_y": 0.8424, "q_cb": 0.6246}
    scores = []
    for number in range(1, 21):
        a, b = (imread(data / f"pairs/lytro/{number:02}_{role}.jpg") for role in "ab")
        average = ((a.astype(int) + b + 1) // 2).astype(np.uint8)
        scores.append(list(metrics.evaluate([a, b], average, published).values()))
    assert np.mean(scores, 0).round(4).tolist() == list(published.values())


@pytest.mark.parametrize("name", ["q_abf", "q_cb", "q_cv"])
@pytest.mark.parametrize(
    "shape", [(3, 3), (33, 17), (97, 5), (5, 3101)]
)  # The last has columns beyond the band.
def test_matches_naive_twin(rng, name, shape):
    images = rng.integers(9, 240, (3, *shape), np.uint8)
    expected = getattr(naive, name)(*images.astype(float))
    assert getattr(metrics, name)(*images) == pytest.approx(expected, rel=1e-9)


def test_more_than_two_sources(rng):
    *sources, fused = images = rng.integers(0, 256, (4, 30, 40), np.uint8)
    scores = metrics.evaluate(sources, fused)
    assert set(scores) == {"mi", "q_mi", "q_abf", "ag", "ei", "en", "sd", "sf"}
    assert scores["q_abf"] == pytest.approx(naive.q_abf(*images.astype(float)), rel=1e-9)
    for name in "mi", "q_mi":
        assert scores[name] == pytest.approx(sum(getattr(metrics, name)(x, x, fused) / 2 for x in sources))
    for name in "ag", "ei", "en", "sd", "sf":
        assert scores[name] == getattr(metrics, name)(*sources[:2], fused)


def test_psnr_and_ssim_are_those_of_scikit_image(rng):
    truth = rng.integers(0, 200, (70, 900, 3), np.uint8)
    fused = truth + rng.integers(0, [5, 20, 50], truth.shape, np.uint8)
    wang = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": -1}
    expected = {
        "psnr": peak_signal_noise_ratio(truth, fused),
        "ssim": structural_similarity(truth, fused, **wang),
    }
    assert metrics.evaluate([fused, fused], fused, expected, truth=truth, colour="channels") == pytest.approx(
        expected
    )
    assert metrics.ssim(truth, fused, colour="channels") == pytest.approx(expected["ssim"])
    assert metrics.psnr(truth, truth) == np.inf


def test_polynomials_are_as_good_as_stated(rng):
    x = np.linspace(-40, 60, 501)
    np.testing.assert_allclose([sigmoid(value) for value in x], 1 / (1 + np.exp(-x)), rtol=2e-12)
    y, x = rng.normal(size=(2, 500))
    np.testing.assert_allclose(
        list(map(arctangent, y, x, np.hypot(x, y))), np.arctan(y / x), atol=1e-12, rtol=0
    )
