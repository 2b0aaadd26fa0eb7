import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mfif
from mfif.kernels.devices import choose_backend
from mfif.kernels.domain_transform.adjoint import adjoint
from mfif.kernels.domain_transform.edge_aware import edge_aware
from tests.kernels import naive

FILTERS = {True: mfif.filters.edge_aware, False: mfif.filters.domain_transform}


def patches(rng, shape):
    """Flat patches with a little noise, so that weights range from nothing to nearly one."""
    coarse = rng.random((shape[0] // 20 + 1, shape[1] // 20 + 1, shape[2]))
    fine = coarse.repeat(20, 0).repeat(20, 1)[: shape[0], : shape[1]]
    return (0.99 * fine + 0.01 * rng.random(shape)).astype(np.float32)


@pytest.mark.parametrize(
    ("shape", "wang"),
    [((1, 1, 1), True), ((70, 35, 1), True), ((33, 66, 3), False), ((1, 290, 1), False), ((5, 7, 5), True)],
)
def test_matches_twin_across_segment_boundaries(shape, wang, device, rng):
    image = patches(rng, shape)
    result = FILTERS[wang](image, 40, 0.8, iterations=2, device=device)
    np.testing.assert_allclose(result, naive.edge_aware(image, image, 40, 0.8, 2, wang), atol=1e-5)


@given(
    st.tuples(st.integers(1, 100), st.integers(1, 100), st.sampled_from([1, 3])),
    st.floats(0.5, 200),
    st.floats(0.01, 5),
    st.integers(1, 4),
    st.booleans(),
)
def test_matches_twin_for_any_setting(shape, sigma_s, sigma_r, iterations, wang):
    rng = np.random.default_rng(0)
    image, guide = rng.random(shape, np.float32), patches(rng, (*shape[:2], 3))
    result = FILTERS[wang](image, sigma_s, sigma_r, guide=guide, iterations=iterations)
    expected = naive.edge_aware(image, guide, sigma_s, sigma_r, iterations, wang)
    np.testing.assert_allclose(result, expected, atol=1e-5)


def test_integers_are_rounded_once(device, rng):
    image = (patches(rng, (12, 37, 3)) * 255).astype(np.uint8)
    result = mfif.filters.edge_aware(image, 10, 0.5, iterations=2, device=device)
    assert result.dtype == np.uint8
    np.testing.assert_allclose(result, naive.edge_aware(image, image / 255, 10, 0.5, 2, True), atol=0.501)


def test_batch_of_feature_maps_with_local_sigmas(device, rng):
    features = rng.normal(size=(2, 3, 9, 34, 1)).astype(np.float32)
    guides = 0.1 * rng.normal(size=(2, 2, 9, 34, 1)).astype(np.float32)
    sigmas = rng.uniform(1, 9, (2, 2, 9, 34)).astype(np.float32)
    backend = choose_backend(device, features)
    result = backend.to_host(edge_aware(backend, *map(backend.put, (features, guides, sigmas)), 1))
    for *maps, pair in zip(result, features, guides, sigmas, strict=True):
        filtered, image, guide = (np.moveaxis(planes[..., 0], 0, -1) for planes in maps)
        np.testing.assert_allclose(filtered, naive.edge_aware(image, guide, *pair, 1, True), atol=1e-5)


@pytest.mark.parametrize("channels", [1, 3])
def test_domain_transform_matches_opencv(channels, rng):
    cv2 = pytest.importorskip("cv2")
    image = patches(rng, (333, 517, channels)).squeeze()
    expected = cv2.ximgproc.dtFilter(image, image, 60, 0.4, mode=cv2.ximgproc.DTF_RF)
    np.testing.assert_allclose(mfif.filters.domain_transform(image, 60, 0.4), expected, atol=1e-5)


def test_default_sigmas_follow_the_rule_at_any_value_scale(device, rng):
    image = patches(rng, (24, 30, 3))
    unit = image / np.ptp(image)
    expected = naive.edge_aware(image, unit, 2, unit.std(axis=(0, 1)).sum() / 5, 1, True)
    result = mfif.filters.edge_aware(image * 4000, iterations=1, device=device)
    np.testing.assert_allclose(result / 4000, expected, atol=1e-5)


@pytest.mark.parametrize("size", [(7, 19), (17, 1)])
def test_adjoint_matches_finite_differences(size, device, rng):
    image, gradient, change = rng.normal(size=(3, 2, 2, *size)).astype(np.float32)
    weights, shift = rng.uniform(0.1, 0.9, (2, 2, 2, *size)).astype(np.float32)
    weights[:, 0, :, -1] = weights[:, 1, -1] = 0

    def smoothed(planes, links):
        planes = np.moveaxis(planes, 0, -1)
        for power in 1, 2:
            planes = naive.filter_rows(planes, links[0] ** power).swapaxes(0, 1)
            planes = naive.filter_rows(planes, links[1].T ** power).swapaxes(0, 1)
        return np.moveaxis(planes, -1, 0)

    def slope(d_image, d_exponents):
        ahead, behind = (
            np.array(list(map(smoothed, image + h * d_image, weights * np.exp(h * d_exponents))))
            for h in np.array([1e-6, -1e-6])
        )
        return ((ahead - behind) * gradient).sum() / 2e-6

    backend = choose_backend(device, image)
    arrays = [backend.put(x) for x in (image, weights, gradient.copy(), np.zeros_like(weights))]
    adjoint(backend, 2, *arrays)
    to_image, to_exponents = map(backend.to_host, arrays[2:])
    assert (to_image * change).sum() == pytest.approx(slope(change, 0), rel=1e-4)
    assert (to_exponents * shift).sum() == pytest.approx(slope(0, shift), rel=1e-4)


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("shape", [(1, 1, 70, 45, 3), (2, 3, 33, 17, 1)])
def test_a_large_result_is_its_own_store(shape, in_place, monkeypatch, rng):
    backend, image = choose_backend("cpu", None), rng.random(shape, np.float32)
    expected = edge_aware(backend, image, image, (9, 0.5), 3)
    monkeypatch.setattr("mfif.kernels.domain_transform.recursive.LARGEST_COPY", 0)
    result = edge_aware(backend, image, image, (9, 0.5), 3, out=image if in_place else None)
    np.testing.assert_array_equal(result, expected)
