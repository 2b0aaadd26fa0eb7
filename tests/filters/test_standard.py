"""What every filter in `mfif.filters` must do."""

import inspect
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mfif import filters
from mfif.kernels.filters import global_smoother as smoother
from mfif.kernels.runtime import tasks, threads

# A filter's required arguments are filled in from here, by name.
ARGUMENTS = {"sigma_s": 3, "sigma_r": 0.1, "radius": 3, "eps": 0.01, "strength": 20}
MODES = "normalised", "interpolated"


def configured(name, **settings):
    function = getattr(filters, name)
    required = [p.name for p in inspect.signature(function).parameters.values() if p.default is p.empty]
    return partial(function, **{key: ARGUMENTS[key] for key in required[1:]} | settings)


FILTERS = {name: configured(name) for name in filters.__all__}
FILTERS |= {mode: configured("domain_transform", mode=mode) for mode in MODES}


def parameters(apply):
    return inspect.signature(apply.func).parameters


def numbers(apply):
    """The names of a filter's numeric parameters."""
    kinds = int, float, int | None, float | None
    return [p.name for p in parameters(apply).values() if p.annotation in kinds and p.name != "channel_axis"]


def each(chosen=lambda apply: True):
    cases = [pytest.param(apply, id=name) for name, apply in FILTERS.items() if chosen(apply)]
    return pytest.mark.parametrize("apply", cases)


every_filter = each()
every_guided_filter = each(lambda apply: "guide" in parameters(apply))


def step(*shape):
    """A clean edge from 0.2 to 0.8, and the same with noise."""
    clean = np.full(shape, 0.2, np.float32)
    clean[:, shape[1] // 2 :] = 0.8
    return clean, clean + np.random.default_rng(0).normal(0, 0.02, shape).astype(np.float32)


@every_filter
def test_one_calling_convention(apply):
    first, *others = parameters(apply).values()
    assert first.name == "image"
    shared = {p.name: p.default for p in others[-2:] if p.kind is p.KEYWORD_ONLY}
    assert shared == {"channel_axis": -1, "device": None}
    assert all(f"\n{p.name} : " in inspect.getdoc(apply.func) for p in others)


@every_filter
@pytest.mark.parametrize("shape", [(50, 37), (37, 50, 3)])
def test_removes_noise_and_keeps_the_edge(apply, shape):
    clean, noisy = step(*shape)
    result, middle = apply(noisy), shape[1] // 2
    assert np.diff(result, axis=0).std() < np.diff(noisy, axis=0).std() / 2
    assert np.mean(result[:, middle] - result[:, middle - 1]) > 0.45
    assert abs(result - clean).mean() < 0.05


@every_filter
@pytest.mark.parametrize(("dtype", "white"), [("uint8", 255), ("uint16", 65535), ("float64", 1)])
def test_every_dtype_gives_the_same_picture(apply, dtype, white):
    image = (step(21, 35, 3)[1] * white).astype(dtype)
    result = apply(image)
    assert (result.shape, result.dtype) == (image.shape, dtype)
    rounding = 0.5 / white if white > 1 else 0
    np.testing.assert_allclose(result / white, apply(np.float32(image / white)), atol=rounding + 2e-5)


@every_filter
@pytest.mark.parametrize("scale", [2.0**-45, 2.0**45])
def test_floats_of_any_sensible_scale(apply, scale):
    image = step(21, 35, 3)[1]
    image = (image - image.min()) / np.ptp(image)
    powers = {"sigma_r": 1, "eps": 2}
    if apply.func in (filters.total_variation, filters.l0_smoothing):
        powers["strength"] = 1 if apply.func is filters.total_variation else 2
    settings = {p.name: p.default for p in parameters(apply).values()} | apply.keywords
    scaled = {name: settings[name] * scale**power for name, power in powers.items() if settings.get(name)}
    np.testing.assert_allclose(apply(image * np.float32(scale), **scaled) / scale, apply(image), atol=1e-3)


@every_filter
@given(
    size=st.tuples(*[st.sampled_from([1, 2, 3, 15, 16, 17, 33, 70])] * 2),
    channels=st.sampled_from([(), (3,)]),
    level=st.sampled_from([0, 1, 4095, 43210, 65535]),
)
def test_constant_images_of_any_size_come_back(apply, size, channels, level):
    image = np.full(size + channels, level, np.uint16)
    result = apply(image)
    np.testing.assert_array_equal(result, image, strict=True)
    assert not np.shares_memory(result, image)


@every_filter
@pytest.mark.parametrize("shape", [(1, 40), (40, 1), (2, 2, 1), (9, 18, 2), (18, 9, 5)])
def test_awkward_shapes_with_negative_values(apply, shape, rng):
    image = rng.uniform(-1, 1, shape).astype(np.float32)
    result = apply(image)
    assert result.shape == shape
    assert abs(result).max() < 1.1


@every_filter
def test_any_memory_layout(apply):
    image = step(20, 33, 3)[1]
    expected, before = apply(image), image.copy()
    np.testing.assert_array_equal(image, before)
    strided = np.asfortranarray(image.repeat(2, axis=1))[:, ::2]
    image.flags.writeable = False
    for same in image, strided, image.astype(">f4"):
        np.testing.assert_array_equal(apply(same), expected)


@every_filter
@pytest.mark.parametrize("axis", [0, 1, -3])
def test_channel_axis(apply, axis):
    image = step(12, 20, 3)[1]
    result = apply(np.moveaxis(image, -1, axis), channel_axis=axis)
    np.testing.assert_array_equal(np.moveaxis(result, axis, -1), apply(image))


@every_guided_filter
def test_the_guide_decides_where_edges_are(apply):
    clean, noisy = step(30, 40)
    guides = np.uint8(clean * 255), np.zeros((30, 40, 3), np.uint8)
    # Rolling guidance would find the edge again by itself.
    once = {"iterations": 1} if apply.func is filters.rolling_guidance else {}
    kept, lost = (np.diff(apply(noisy, guide=guide, **once))[:, 19].mean() for guide in guides)
    assert kept > 2 * lost


@each(lambda apply: "guide" in parameters(apply) and apply.func is not filters.rolling_guidance)
def test_the_default_guide_is_the_image(apply):
    image = step(20, 33, 3)[1]
    np.testing.assert_allclose(apply(image, guide=image.copy()), apply(image), atol=1e-6)


@every_filter
@pytest.mark.parametrize("extreme", [1e-12, 1e12])
def test_extreme_settings_stay_within_range(apply, extreme):
    image = step(9, 20, 3)[1]
    for name in {*ARGUMENTS} & {*numbers(apply)}:
        result = apply(image, **{name: max(int(extreme), 1) if name == "radius" else extreme})
        assert 0.1 < result.min() <= result.max() < 0.9, name


@every_filter
@pytest.mark.parametrize("count", [2, 5])
def test_any_number_of_threads_gives_the_same_result(apply, count, monkeypatch):
    image = step(230, 50, 3)[1]
    expected = apply(image)
    monkeypatch.setattr(threads, "GRAIN", 1)
    for module in threads, tasks, smoother:
        monkeypatch.setattr(module, "thread_count", lambda: count)
    with ThreadPoolExecutor(3) as callers:
        for result in callers.map(apply, [image] * 3):
            np.testing.assert_allclose(result, expected, atol=1e-6)


@every_filter
def test_bad_settings_are_named(apply):
    for name in numbers(apply):
        for value in -1, float("nan"), "3":
            with pytest.raises(ValueError, match=f"{name} is {value!r}"):
                apply(np.zeros((4, 4)), **{name: value})


@every_filter
@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros(5), r"shape \(5,\)"),
        (np.zeros((0, 5)), r"shape \(0, 5\)"),
        (np.zeros((4, 4), np.int64), "dtype int64"),
        (np.float32([[0, np.nan]]), "NaN"),
        (np.float32([[0, -3e38]]), r"-3e\+38, beyond ±1e\+15"),
    ],
)
def test_bad_images_are_refused(apply, image, message):
    with pytest.raises((ValueError, TypeError), match=message):
        apply(image)


@every_guided_filter
def test_a_guide_of_another_size_is_refused(apply):
    with pytest.raises(ValueError, match=r"guide has \(4, 5\) pixels"):
        apply(np.zeros((4, 4)), guide=np.zeros((4, 5)))


@pytest.mark.parametrize("name", sorted(FILTERS.keys() - {"edge_aware", "domain_transform", "guided"}))
def test_a_missing_cuda_path_is_an_error(name):
    with pytest.raises(ValueError, match="has no CUDA path"):
        FILTERS[name](np.zeros((4, 4)), device="cuda")
