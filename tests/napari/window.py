"""A user's hands on a real napari window."""

import os
import sys
import time

import numpy as np
import pytest

napari = pytest.importorskip("napari")
if sys.platform == "linux" and not os.environ.get("DISPLAY"):
    pytest.skip("no display; xvfb-run gives a virtual one", allow_module_level=True)

from qtpy.QtCore import QEvent, QMimeData, QPointF, Qt, QUrl  # noqa: E402
from qtpy.QtGui import QDragEnterEvent, QDropEvent, QMouseEvent  # noqa: E402
from qtpy.QtTest import QTest  # noqa: E402
from qtpy.QtWidgets import QApplication, QOpenGLWidget  # noqa: E402

LEFT, NONE, PLAIN = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
PATIENCE = 300  # Seconds. A first run compiles.


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    QApplication.processEvents()
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)
        QApplication.processEvents()


def settle(panel):
    """Wait for all that a panel does in the background."""
    wait_until(lambda: not any(worker.busy for worker in panel.findChildren(type(panel.worker))))


def press(button):
    assert button.isEnabled()
    QTest.mouseClick(button, LEFT)


def drop(panel, *paths):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    for kind in (QDragEnterEvent, QDropEvent):
        QApplication.sendEvent(panel, kind(QPointF(5, 5), Qt.DropAction.CopyAction, data, LEFT, PLAIN))
    settle(panel)


def fuse(panel, method="max"):
    panel.method.setCurrentText(method)
    press(panel.fuse_button)
    settle(panel)
    return panel.retouch


def canvas_of(panel):
    (canvas,) = panel.window().findChildren(QOpenGLWidget)
    return canvas


def on_screen(viewer, layer, pixel):
    """Return where a layer's (row, column) is drawn in the canvas's first view."""
    origin, moved = (np.array(viewer.canvas_to_world((at, at), (0, 0))[-2:]) for at in (0, 100))
    y, x = 100 * (layer.data_to_world(pixel) - origin) / (moved - origin)
    return QPointF(x, y)


def drag(viewer, panel, *pixels):
    """Press on the result's first pixel, move through the others, and release. One pixel is a click."""
    QApplication.processEvents()
    canvas_of(panel).grabFramebuffer()  # The views of a grid get their sizes when they are first drawn.
    places = [on_screen(viewer, panel.retouch.layers.image[0], pixel) for pixel in pixels]
    events = [(QEvent.Type.MouseButtonPress, places[0], LEFT, LEFT)]
    events += [(QEvent.Type.MouseMove, place, NONE, LEFT) for place in places[1:]]
    events += [(QEvent.Type.MouseButtonRelease, places[-1], LEFT, NONE)]
    for kind, place, button, held in events:
        QApplication.sendEvent(canvas_of(panel), QMouseEvent(kind, place, place, button, held, PLAIN))
        QTest.qWait(10)  # napari passes on one move in 5 ms.
    settle(panel)


def shown_at(viewer, panel, pixel):
    """Return the colour that the screen has at one of the result's pixels."""
    place = on_screen(viewer, panel.retouch.layers.image[0], pixel)
    return canvas_of(panel).grabFramebuffer().pixelColor(place.toPoint()).getRgb()[:3]
