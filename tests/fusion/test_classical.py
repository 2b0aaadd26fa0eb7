"""The classical methods against plain twins and their authors' scores."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mfif
from mfif.fusion import _dtcwt, _nsct
from mfif.fusion._quadtree import _choose_blocks
from mfif.kernels.filters import separable
from mfif.kernels.fusion import circular, pyramid, regions, sift
from tests.fusion import naive
from tests.fusion.scenes import psnr, stripes, sweep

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


@pytest.mark.parametrize("count", [2, 3])
@given(sizes, st.integers(1, 6), seeds)
def test_pyramid_of_any_size(count, size, levels, seed):
    frames = np.random.default_rng(seed).random((count, *size))
    expected = naive.lp(frames, levels)
    np.testing.assert_allclose(fuse(frames, "lp", levels=levels), expected, atol=1e-4)
    colour = fuse(frames[..., None] * [1, 0.5, 2], "lp", levels=levels)
    np.testing.assert_allclose(colour, expected[..., None] * [1, 0.5, 2], atol=2e-4)


@pytest.mark.parametrize("levels", [1, 4])
def test_a_pair_s_large_and_small_levels_agree(levels, rng, monkeypatch):
    frames = rng.integers(256, size=(2, 90, 70, 3), dtype=np.uint8)
    expected = fuse(frames, "lp", levels=levels)
    monkeypatch.setattr(pyramid, "GRAIN", 500)
    np.testing.assert_array_equal(fuse(frames, "lp", levels=levels), expected)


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
        ("dct", {"block": 4, "window": 3}),
        ("mwgf", {"large_sigma": 2, "small_sigma": 1}),
        ("nsct", {"directions": (4, 2, 1)}),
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


@given(st.integers(1, 300), st.integers(0, 400), seeds)
def test_circular_correlation(length, reach, seed):
    rng = np.random.default_rng(seed)
    lines, taps = rng.random((2, length), np.float32), rng.random(5, np.float32)
    offsets = rng.integers(-reach, reach + 1, 5)
    expected = sum(tap * np.roll(lines, -offset, 1) for offset, tap in zip(offsets, taps, strict=True))
    np.testing.assert_allclose(circular.correlate_circular(lines, offsets, taps), expected, atol=1e-5)


def test_contourlets_reconstruct_exactly(rng, monkeypatch):
    monkeypatch.setattr(_nsct, "newer_wins", lambda new, old: np.ones(new.shape, bool))
    old, new = rng.random((2, 1, 21, 30), np.float32)
    change = _nsct._chosen_change(old, new, np.ones(1, np.float32), (32, 8, 2, 1), 1)
    np.testing.assert_allclose(change, new - old, atol=1e-5)


def test_each_contourlet_has_a_direction_of_its_own(monkeypatch):
    y, x = np.indices((64, 64), np.float32)
    sizes = []
    monkeypatch.setattr(
        _nsct, "newer_wins", lambda new, old: sizes.append(new[48:80, 48:80].mean()) or new > 0
    )
    for slope in np.arange(-7, 8, 2) / 8:
        for wave in x + slope * y, y + slope * x:
            new = np.sin(np.pi / 2 * wave, dtype=np.float32)[None]
            _nsct._chosen_change(0 * new, new, np.ones(1, np.float32), [16], 0)
    assert sorted(np.reshape(sizes, (16, 16)).argmax(axis=0)) == list(range(16))


def test_dct_chooses_by_the_variance_of_the_coefficients(rng):
    from scipy.fft import dctn

    frames = rng.random((2, 24, 40))
    coefficients = dctn(frames.reshape(2, 3, 8, 5, 8), axes=(2, 4), norm="ortho")
    coefficients[:, :, 0, :, 0] = 0
    choice = np.kron(np.sum(coefficients**2, axis=(2, 4)).argmax(axis=0), np.ones((8, 8), int))
    np.testing.assert_array_equal(fuse(frames, "dct", window=1), np.choose(choice, frames))


@pytest.mark.parametrize(
    ("method", "many"),
    [("gfdf", 500), ("spatial_frequency", 500), ("dct", 200), ("dsift", 100), ("nsct", 50)],
)
@pytest.mark.parametrize("noise", [0, 3])
def test_more_frames_are_no_worse(method, many, noise):
    few, truth = sweep(10, noise)
    assert psnr(fuse(sweep(many, noise)[0], method), truth) > psnr(fuse(few, method), truth) - 1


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
        ("nsct", "directions", 3),
        ("dct", "window", 0),
        ("mwgf", "large_sigma", 0),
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
        ("nsct", 0.9523, 0.7455, 0.003),
        ("mwgf", 1.1278, 0.7479, 0.003),
    ],
)
def test_lytro_scores_match_the_published_images(data, method, q_mi, q_abf, tolerance):
    files = mfif.io.list_images(data / "pairs" / "lytro")
    pairs = [[mfif.io.imread(path) for path in files[at : at + 2]] for at in range(0, 40, 2)]
    scores = [mfif.metrics.evaluate(pair, fuse(pair, method), ["q_mi", "q_abf"]) for pair in pairs]
    # q_mi counts exactly copied pixels, and the settings behind mwgf's images are not stated.
    assert np.mean([score["q_mi"] for score in scores]) == pytest.approx(
        q_mi, abs=0.03 if method == "mwgf" else 0.01
    )
    assert np.mean([score["q_abf"] for score in scores]) == pytest.approx(q_abf, abs=tolerance)
