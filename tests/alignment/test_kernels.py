import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mfif.alignment._area import common_area
from mfif.alignment._geometry import Motion
from mfif.core.arrays import to_dtype
from mfif.kernels.alignment import resample, tiles
from mfif.kernels.alignment.resample import Mesh, block_means, fade, neutral_tone, warp
from mfif.kernels.alignment.residual import RESIDUAL, blurs, residuals
from mfif.kernels.devices import choose_backend
from mfif.kernels.runtime.backend import CPU
from tests.alignment import naive
from tests.alignment.stacks import similarity

DTYPES = ["uint8", "uint16", "float32", "float64"]
sizes = st.tuples(st.integers(1, 40), st.integers(1, 70))
motions = st.tuples(
    st.floats(0.51, 1.99), st.floats(-0.7, 0.7), st.tuples(st.floats(-90, 90), st.floats(-50, 50))
)
small_motions = st.tuples(
    st.floats(0.9, 1.1), st.floats(-0.2, 0.2), st.tuples(st.floats(-3, 3), st.floats(-3, 3))
)


def mesh(matrix, image):
    return Motion(image.shape[:2], matrix).mesh(image.shape[:2], 16)


def noise(shape, dtype="float32"):
    return np.random.default_rng(0).uniform(0, 255, shape).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_reduce(device, dtype):
    image, backend = noise((19, 71, 2), dtype), choose_backend(device, None)
    result = block_means(backend, backend.put(image), 2, 1 / 255)
    np.testing.assert_allclose(result, naive.reduce(image, 2, 1 / 255), rtol=1e-5)


@given(sizes, st.integers(1, 18), st.integers(1, 9))
def test_reduce_any_shape(size, channels, factor):
    image = noise((size[0] + factor, size[1] + factor, channels)) - 100
    np.testing.assert_allclose(
        resample.block_means(CPU, image, factor, 0.01), naive.reduce(image, factor, 0.01), atol=1e-5
    )


@pytest.mark.parametrize("dtype", DTYPES)
def test_warp_with_exposure_and_clipped_highlights(device, dtype):
    image, backend = noise((9, 35, 2), dtype), choose_backend(device, None)
    reference, matrix = image[::-1].copy(), similarity(image.shape, 1.07, 0.1, (2.3, -1.4))
    tone = np.array([[0.7, 1.2], [3, -2], [150, np.inf]], np.float32)
    result = warp(backend, backend.put(image), mesh(matrix, image), tone, backend.put(reference))
    expected = naive.warp(image, matrix) * tone[0] + tone[1]
    expected = to_dtype(np.where(expected < tone[2], expected, np.maximum(expected, reference)), image.dtype)
    np.testing.assert_allclose(backend.to_host(result), expected, atol=1e-3)


def test_warp_by_a_homography_and_a_flow(device, rng):
    y, x = np.indices((20, 40))
    ramps, backend = np.dstack([x, y]).astype(np.float32), choose_backend(device, None)
    matrix = np.array([[0.8, 0.02, 4], [0, 0.7, 3], [2e-4, -1e-4, 1]])
    motion = Motion((20, 40), matrix, rng.uniform(-0.3, 0.3, (2, 3, 2)))
    image = backend.put(ramps)
    result = warp(backend, image, motion.mesh((20, 40), 4), neutral_tone(2), image)
    np.testing.assert_allclose(backend.to_host(result), motion(x, y), atol=0.06)


def test_fade(device, rng):
    image, backend = noise((9, 35, 2), "uint8"), choose_backend(device, None)
    nodes, result = rng.uniform(-1, 3, (4, 6)).astype(np.float32), backend.put(image.copy())
    valid = fade(backend, result, Mesh(nodes, 3, 7), backend.put(~image), np.zeros(2, bool))
    y, x = np.indices((9, 35))
    t = ndimage.map_coordinates(nodes, [y / 3, x / 7], order=1).clip(0, 1)[..., None]
    expected = ~image + t * t * (3 - 2 * t) * (image / 1 - ~image)
    np.testing.assert_allclose(backend.to_host(result), expected, atol=0.51)
    np.testing.assert_array_equal(backend.to_host(valid), t[..., 0] > 0)


@given(sizes, st.sampled_from([1, 3, 17]), motions | small_motions)
def test_warp_any_shape_and_motion(size, channels, motion):
    image, matrix = noise((*size, channels)), similarity(size, *motion)
    result = resample.warp(CPU, image, mesh(matrix, image), neutral_tone(channels), image)
    np.testing.assert_allclose(result, naive.warp(image, matrix), atol=2e-3)


def test_a_whole_shift_copies_pixels():
    image = noise((300, 400, 3), "uint8")
    result = resample.warp(
        CPU, image, mesh(similarity(image.shape, shift=(5, -2)), image), neutral_tone(3), image
    )
    np.testing.assert_array_equal(result[2:, :-5], image[:-2, 5:])


def test_warp_keeps_detail_of_four_pixels_a_period():
    wave = np.cos(np.arange(64, dtype=np.float32) * np.pi / 2).reshape(1, -1, 1)
    result = resample.warp(
        CPU, wave, mesh(similarity(wave.shape, shift=(0.5, 0)), wave), neutral_tone(1), wave
    )
    assert result[0, 8:-8].std() / wave.std() == pytest.approx(1, abs=0.03)


@given(sizes, st.sampled_from([1, 2, 4]))
def test_smooth(size, step):
    np.testing.assert_allclose(tiles.smooth(noise(size), step), naive.smooth(noise(size), step), 1e-5)


def test_residuals():
    a, b = blurs(noise((30, 40))), blurs(noise((40, 30)).T.copy())
    corners = np.array([[0, 0], [24, 14], [5, 9]])
    expected = [naive.residual(a, b, left, top) for left, top in corners]
    np.testing.assert_allclose(residuals(a, b, corners)[:, RESIDUAL], expected, 1e-3)


@given(st.lists(small_motions, min_size=1, max_size=3))
def test_common_area_is_the_largest_covered_rectangle(motions):
    transforms = np.array([similarity((20, 30), *motion) for motion in motions]) + np.diag([1e-7, 1e-7, 0])
    mask = np.all([naive.covered(transform, (20, 30)) for transform in transforms], axis=0)
    inside = mask[common_area(transforms, (20, 30))]
    assert inside.all()
    assert inside.size == naive.largest_rectangle(mask)


def test_no_common_area():
    with pytest.raises(ValueError, match="no area is common"):
        common_area(np.array([similarity((20, 30), shift=(x, 0)) for x in (-20, 20)]), (20, 30))
