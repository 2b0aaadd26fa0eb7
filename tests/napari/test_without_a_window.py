import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import basic_indices

import mfif
from mfif.napari._filter_settings import Slider, settings_of
from mfif.napari._images import LazyArray
from tests.cli.running import error_line, run
from tests.retouching.scenes import noise

VALUES = noise((2, 3, 4, 5, 3))


@given(basic_indices(VALUES.shape, allow_ellipsis=True))
def test_a_lazy_array_is_indexed_like_numpys(key):
    lazy = LazyArray(lambda *at: VALUES[at], VALUES.shape[:2], VALUES.shape[2:], VALUES.dtype)
    assert np.array_equal(lazy[key], VALUES[key])


@pytest.mark.parametrize("name", mfif.filters.__all__)
def test_a_filter_takes_both_ends_of_each_slider(name):
    sliders = {setting: found for setting, found in settings_of(name) if isinstance(found, Slider)}
    start = {setting: slider.value(slider.fraction()) for setting, slider in sliders.items()}
    assert start == {setting: slider.start for setting, slider in sliders.items()}
    image = noise((12, 16, 3))
    for setting, slider in sliders.items():
        for end in (0, 1):
            assert (
                getattr(mfif.filters, name)(image, **start | {setting: slider.value(end)}).shape
                == image.shape
            )


def test_the_command_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "napari", None)
    assert "mfif[napari]" in error_line(run("view"))


def test_the_command_names_a_missing_stack_before_a_window_opens(tmp_path):
    assert "absent" in error_line(run("view", tmp_path / "absent"))
