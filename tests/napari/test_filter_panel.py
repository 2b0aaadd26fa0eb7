import numpy as np
import pytest

import mfif
from tests.napari.window import settle
from tests.retouching.scenes import noise


@pytest.fixture
def panel(viewer):
    return viewer.window.add_plugin_dock_widget("mfif", "Filter preview")[1]


def assert_shows_its_call(panel, image):
    settle(panel)
    assert np.array_equal(panel.preview.data, eval(panel.message.text(), {"mfif": mfif, "image": image}))


def test_every_filter_is_previewed(viewer, panel):
    image = noise((24, 32, 3))
    viewer.add_image(image, rgb=True)
    for name in mfif.filters.__all__:
        panel.filter.setCurrentText(name)
        assert_shows_its_call(panel, image)
        assert panel.message.text().startswith(f"mfif.filters.{name}(")
    assert len(viewer.layers) == 2


def test_the_preview_follows_its_sliders_and_the_frame_in_view(viewer, panel):
    frames = noise()
    viewer.add_image(frames, scale=(1, 2, 2))
    panel.filter.setCurrentText("guided")
    for position in range(0, 1001, 100):
        panel.controls["radius"].slider.setValue(position)
    assert_shows_its_call(panel, frames[1])
    assert "radius=64" in panel.message.text()
    viewer.dims.set_current_step(0, 2)
    assert_shows_its_call(panel, frames[2])
    assert panel.preview.scale.tolist() == [2, 2]


def test_an_image_that_cannot_be_filtered_is_explained(viewer, panel):
    viewer.add_image(np.arange(100).reshape(10, 10))
    settle(panel)
    assert "has dtype int64; convert it" in panel.message.text()
