"""Each filter beside its float64 twin, for any size and channel count."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mfif import filters
from mfif.kernels.fusion.two_scale import merge_layers
from tests.filters import naive

close = partial(np.testing.assert_allclose, rtol=0, atol=1e-5)
sizes = st.tuples(*[st.sampled_from([1, 2, 5, 15, 16, 17, 32, 50])] * 2)


def picture(*shape, seed=0):
    """Flat patches and a little noise, so that filters meet both edges and room to smooth."""
    rng = np.random.default_rng(seed)
    patches = rng.random(shape)[np.arange(shape[0]) // 7][:, np.arange(shape[1]) // 11]
    return np.float32(0.9 * patches + 0.1 * rng.random(shape))


@st.composite
def images_and_guides(draw):
    size, channels = draw(sizes), st.sampled_from([1, 2, 3, 4])
    image = picture(*size, draw(channels))
    return image, image if draw(st.booleans()) else picture(*size, draw(channels), seed=1)


def run(function, pair, *args, **options):
    image, guide = pair
    return function(image, *args, guide=None if guide is image else guide, **options)


@given(sizes, st.integers(0, 16))
def test_a_base_layer_is_a_box_mean(size, radius):
    image, weights = np.float32(picture(*size, 3)), np.zeros((2, 2, *size), np.uint16)
    weights[0, 0] = weights[1, 1] = 65535
    close(merge_layers([image, 0 * image], weights, radius), naive.box_mean(image, radius))


@given(images_and_guides(), st.integers(1, 16))
def test_guided(pair, radius):
    close(run(filters.guided, pair, radius, 0.01), naive.guided(*pair, radius, 0.01))


@pytest.mark.parametrize("radius", [1, 10, 45])
def test_guided_across_tiles(radius):
    pair = picture(30, 1500, 1), picture(30, 1500, 3, seed=1)
    close(run(filters.guided, pair, radius, 0.01), naive.guided(*pair, radius, 0.01))


def test_guided_keeps_faint_detail_on_a_high_offset():
    image = 1000 + picture(40, 40, 3)
    close(filters.guided(image, 4, 1e-3), naive.guided(image, image, 4, 1e-3), atol=2e-4)


def test_guided_leaves_no_trace_of_a_glint():
    image = picture(60, 60, 1)
    expected = filters.guided(image, 2, 0.01)
    image[5, 5] = 1e4
    close(filters.guided(image, 2, 0.01)[10:], expected[10:])


def test_guided_by_grey_stored_as_colour():
    grey = picture(30, 30, 1)
    close(filters.guided(grey, 3, 3e-9, guide=grey.repeat(3, axis=2)), grey, atol=1e-4)


@pytest.mark.parametrize(
    ("shape", "guides", "radius", "dtype"), [((66, 3, 1), 0, 5, "float32"), ((3, 4, 1), 2, 6, "uint8")]
)
def test_guided_on_each_device(device, shape, guides, radius, dtype):
    white = 255 if dtype == "uint8" else 1
    image = (picture(*shape) * white).astype(dtype)
    pair = image, picture(*shape[:2], guides, seed=1) if guides else image
    result = run(filters.guided, pair, radius, 0.01, device=device)
    assert result.dtype == dtype
    close(result, naive.guided(*pair, radius, 0.01), atol=0.501 if white > 1 else 1e-5)


@given(images_and_guides(), st.sampled_from([1, 4, 17]))
def test_bilateral(pair, radius):
    close(run(filters.bilateral, pair, 5, 0.2, radius=radius), naive.bilateral(*pair, 5, 0.2, radius))


def test_rolling_guidance_starts_from_a_blur():
    image = picture(20, 30, 3)
    expected = np.zeros_like(image)
    for _ in range(4):
        expected = naive.bilateral(image, expected, 2, 0.2, 3)
    close(filters.rolling_guidance(image, 2, 0.2), expected)


@pytest.mark.parametrize("mode", ["normalised", "interpolated"])
@given(
    images_and_guides(), st.sampled_from([0.3, 4, 200]), st.sampled_from([1e-4, 0.7, 30]), st.integers(1, 3)
)
def test_convolution(mode, pair, sigma_s, sigma_r, iterations):
    result = run(filters.domain_transform, pair, sigma_s, sigma_r, iterations=iterations, mode=mode)
    error = abs(result - naive.convolution(*pair, sigma_s, sigma_r, iterations, mode))
    # A sample on the very end of a box may fall either way.
    assert np.quantile(error, 0.9 if mode == "normalised" else 1) < 1e-5


@pytest.mark.parametrize("mode", ["normalised", "interpolated"])
def test_convolution_is_as_precise_at_the_end_of_a_long_line(mode):
    line = picture(1, 100_000, 1)
    expected = naive.convolution(line[:, -200:], line[:, -200:], 5, 0.3, 3, mode)
    close(filters.domain_transform(line, 5, 0.3, mode=mode)[:, -100:], expected[:, -100:])


@given(images_and_guides(), st.sampled_from([0.1, 900, 1e8]), st.integers(1, 3))
def test_fast_global_smoother(pair, strength, iterations):
    result = run(filters.fast_global_smoother, pair, strength, 0.05, iterations=iterations)
    close(result, naive.fast_global_smoother(*pair, strength, 0.05, iterations))


@pytest.mark.parametrize("shape", [(230, 20, 2), (20, 230, 1)])
def test_fast_global_smoother_across_bands(shape):
    image = picture(*shape)
    close(
        filters.fast_global_smoother(image, 900, 0.2), naive.fast_global_smoother(image, image, 900, 0.2, 3)
    )


@given(images_and_guides(), st.sampled_from(["exponential", "rational"]))
def test_perona_malik(pair, conductance):
    result = run(filters.perona_malik, pair, 0.1, iterations=7, rate=0.25, conductance=conductance)
    close(result, naive.perona_malik(*pair, 0.1, 7, 0.25, conductance))


@given(images_and_guides(), st.sampled_from([0.01, 1, 1000]), st.sampled_from([1.2, 2]))
def test_weighted_least_squares(pair, strength, alpha):
    result = run(filters.weighted_least_squares, pair, strength, alpha=alpha)
    close(result, naive.weighted_least_squares(*pair, strength, alpha), atol=1e-4)


@pytest.mark.parametrize("shape", [(1, 30, 1), (30, 1, 2), (23, 36, 3)])
def test_l0_smoothing(shape):
    image = picture(*shape)
    # In the last steps a gradient of 3e-4 may fall on either side of the threshold.
    close(filters.l0_smoothing(image, 0.01, kappa=1.5), naive.l0_smoothing(image, 0.01, 1.5), atol=3e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (partial(filters.domain_transform, sigma_s=1, sigma_r=1, mode="box"), "mode is 'box'"),
        (partial(filters.perona_malik, sigma_r=1, rate=0.3), "rate is 0.3, which is unstable"),
        (partial(filters.perona_malik, sigma_r=1, conductance="tukey"), "conductance is 'tukey'"),
        (partial(filters.l0_smoothing, kappa=1), "kappa is 1"),
    ],
)
def test_settings_outside_a_definition_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.zeros((4, 4)))


def test_weighted_least_squares_says_when_it_has_not_converged(monkeypatch, rng):
    monkeypatch.setattr("mfif.filters._weighted_least_squares.MOST_STEPS", 2)
    with pytest.raises(RuntimeError, match="did not converge in 2 steps"):
        filters.weighted_least_squares(rng.random((40, 40)), 100)
