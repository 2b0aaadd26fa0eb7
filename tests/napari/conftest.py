import gc
import importlib.resources
import sys

import pytest


@pytest.fixture(scope="session")
def window(tmp_path_factory):
    """One viewer for all tests, which leaves the user's settings alone and knows the plug-in."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NAPARI_CONFIG", str(tmp_path_factory.mktemp("napari") / "settings.yaml"))
        import napari
        from npe2 import PluginManager, PluginManifest

        viewer = napari.Viewer()
        if "mfif" not in PluginManager.instance():  # The source is run without being installed.
            manifest = importlib.resources.files("mfif.napari") / "napari.yaml"
            PluginManager.instance().register(PluginManifest.from_file(manifest))
        viewer.window.resize(1200, 700)
        gc.freeze()  # napari collects garbage whenever a layer is removed, which is slow.
        yield viewer
        gc.unfreeze()
        viewer.close()


@pytest.fixture
def viewer(window, monkeypatch):
    """The viewer, empty. An error in a slot, which Qt would only print, fails the test."""
    from qtpy.QtCore import QEvent
    from qtpy.QtWidgets import QApplication

    errors = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, traceback: errors.append(error))
    yield window
    window.window.remove_dock_widget("all")
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    window.layers.clear()
    window.canvas.grid.enabled = False
    if errors:
        raise errors[0]


@pytest.fixture
def panel(viewer):
    """The panel that fuses, as the Plugins menu opens it."""
    return viewer.window.add_plugin_dock_widget("mfif", "Fuse and retouch")[1]
