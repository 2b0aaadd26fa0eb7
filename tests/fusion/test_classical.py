"""The classical methods against plain twins and their authors' scores."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mfif
from mfif.fusion import _dtcwt
from mfif.fusion._quadtree import _choose_blocks
from mfif.kernels.filters import separable
from mfif.kernels.fusion import regions, sift
from tests.fusion import naive
from tests.fusion.scenes import psnr, stripes

sizes = st.tuples(st.integers(1, 40), st.integers(1, 150))
seeds = st.integers(0, 1000)


def fuse(frames, method, **options):
    return mfif.fuse(frames, method=method, align=False, **options)


@pytest.mark.parametrize(
    ("method", "count"), [("lp", 2), ("lp", 4), ("gff", 2), ("gff", 3), ("gfdf", 2), ("spatial_frequency", 2)]
)
@pytest.mark.parametrize("shape", [(37, 50), (310, 701)], ids=["small", "threaded"])
def test_matches_its_twin(method, count, shape, rng):
    frames = np.minimum(stripes(count, shape)[0] / 255 + rng.normal(0, 0.01, (count, *shape)), 1)
    frames[:, :4, :30] = 1  # The twins take white to be 1.
    frames[:, : shape[0] // 8, : shape[1] // 8] = 1 - 1e-5 * rng.random((count, shape[0] // 8, shape[1] // 8))
    assert np.mean(abs(fuse(frames, method) - getattr(naive, method)(frames)) > 1e-3) < 1e-3


@given(sizes, st.integers(1, 6), seeds)
def test_pyramid_of_any_size(size, levels, seed):
    frames = np.random.default_rng(seed).random((3, *size))
    np.testing.assert_allclose(fuse(frames, "lp", levels=levels), naive.lp(frames, levels), atol=1e-4)


@given(sizes, st.integers(1, 12), st.integers(1, 12), seeds)
def test_correlate(size, down, along, seed):
    rng = np.random.default_rng(seed)
    arguments = rng.random(size), rng.normal(size=down), rng.normal(size=along)
    np.testing.assert_allclose(separable.correlate(*arguments), naive.correlate(*arguments), atol=1e-4)


@given(sizes, st.floats(0.2, 0.8), st.integers(0, 60), seeds)
def test_drop_specks(size, density, area, seed):
    mask = np.random.default_rng(seed).random(size) < density
    one, other = (naive.drop_specks(mask, area, first) for first in (True, False))
    np.testing.assert_array_equal(regions.drop_specks(mask, area), one)
    np.testing.assert_array_equal(regions.drop_specks_evenly(mask, area), np.mean([one, other], axis=0))


@given(sizes, seeds)
def test_quadtree_blocks(size, seed):
    scores = np.random.default_rng(seed).integers(5, size=(3, *size)).astype(np.float32)
    scores[0, :, : size[1] // 2] += 5
    np.testing.assert_array_equal(
        _choose_blocks(list(scores), np.ptp(scores, axis=0)), naive.quadtree_blocks(scores)
    )


@pytest.mark.parametrize("contrast", [0.01, 1])
def test_descriptors_match_their_twin(contrast, rng):
    cells = contrast * rng.random((2, 18, 15, 8), np.float32) ** 8
    wanted = rng.random((12, 9)) < 0.3
    found = sift.match(cells, 2, wanted, 2)
    for image, y, x in np.ndindex(found.shape):
        assert found[image, y, x] == (
            naive.sift_match(cells, 2, image, y, x, 2) if wanted[y, x] else y * 9 + x
        )


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("dsift", {"matching": False}),
        ("dsift", {"scale": 24, "block": 5}),
        ("dwt", {"wavelet": "sym4", "levels": 3}),
        ("quadtree", {"window": 4}),
        ("spatial_frequency", {"block": 13}),
    ],
)
def test_other_settings_work(method, options):
    frames, truth, labels = stripes(3, (97, 241))
    result = fuse(frames, method, full_output=True, **options)
    assert psnr(result.image, truth) > psnr(frames.mean(axis=0), truth) + 6
    assert np.mean(result.index == labels) > 0.95
    assert not np.array_equal(result.image, fuse(frames, method))


def test_dual_tree_is_less_shift_dependent_than_one_tree():
    import pywt

    def variation(second_level):
        energies = [
            np.sum(abs(second_level(np.eye(1, 64, 30 + n) * np.ones((64, 1)))) ** 2) for n in range(4)
        ]
        return np.ptp(energies) / np.mean(energies)

    assert variation(lambda line: _dtcwt.analyse(np.float32([line]), 2)[1]) < 0.2
    assert variation(lambda line: np.array(pywt.wavedec2(line, "db2", level=2)[1])) > 0.5


def test_dual_tree_tells_the_diagonals_apart():
    y, x = np.indices((64, 64), np.float32)
    rising, falling = (
        np.sum(abs(_dtcwt.analyse(np.sin(wave)[None], 2)[1][0, :, 10:22, 10:22]) ** 2, axis=(1, 2))
        for wave in (x + y, x - y)
    )
    assert {rising.argmax(), falling.argmax()} == {2, 5}
    assert rising[falling.argmax()] < 0.05 * rising.max()


def test_average_rounds_halves_up_without_overflow():
    frames = np.uint8([[[0, 2, 254]], [[1, 3, 255]]])
    np.testing.assert_array_equal(fuse(frames, "average"), [[1, 3, 255]])


def test_copied_float64_pixels_keep_every_digit(rng):
    frames = stripes(2)[0] + rng.random((2, 96, 240))
    np.testing.assert_array_equal(fuse(frames, "spatial_frequency")[:, :100], frames[0, :, :100])


@pytest.mark.parametrize(
    ("method", "name", "value"),
    [
        ("lp", "levels", 0),
        ("dtcwt", "levels", 40),
        ("dwt", "wavelet", "morl"),
        ("gff", "base_eps", -1),
        ("gfdf", "radius", 2.5),
        ("dsift", "scale", 4),
        ("quadtree", "threshold", "high"),
        ("spatial_frequency", "block", 1),
    ],
)
def test_a_bad_option_is_named(method, name, value):
    with pytest.raises(ValueError, match=f"{name} is {value!r}; pass"):
        fuse(np.zeros((2, 8, 8)), method, **{name: value})


# The scores of the images that Y. Liu et al. (Information Fusion 64, 2020) published for each method.
@pytest.mark.parametrize(
    ("method", "q_mi", "q_abf", "tolerance"),
    [
        ("gff", 1.0980, 0.7601, 0.002),
        ("gfdf", 1.1643, 0.7621, 0.002),
        ("dsift", 1.1876, 0.7621, 0.002),
        ("quadtree", 1.1864, 0.7614, 0.002),
        ("dwt", 0.9019, 0.7358, 0.01),
        ("dtcwt", 0.9401, 0.7448, 0.01),
    ],
)
def test_lytro_scores_match_the_published_images(data, method, q_mi, q_abf, tolerance):
    files = mfif.io.list_images(data / "pairs" / "lytro")
    pairs = [[mfif.io.imread(path) for path in files[at : at + 2]] for at in range(0, 40, 2)]
    scores = [mfif.metrics.evaluate(pair, fuse(pair, method), ["q_mi", "q_abf"]) for pair in pairs]
    assert np.mean([score["q_mi"] for score in scores]) == pytest.approx(q_mi, abs=0.01)
    assert np.mean([score["q_abf"] for score in scores]) == pytest.approx(q_abf, abs=tolerance)
