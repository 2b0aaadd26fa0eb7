"""Time the brush on a 20 MP stack in a real napari window: ``xvfb-run python -m tests.benchmarks.brush``."""

import os
import statistics
import time

import click
import napari
import numpy as np
import psutil
import skimage.data
from qtpy.QtCore import QEvent
from qtpy.QtGui import QMouseEvent
from qtpy.QtWidgets import QApplication

from mfif.napari import FusePanel
from tests.napari.window import LEFT, NONE, PLAIN, canvas_of, fuse, on_screen, settle

HEIGHT, WIDTH = 3648, 5440


class Frames:
    """A 16-bit RGB stack whose frames are made when they are read, as files' are."""

    dtype, ndim = np.dtype(np.uint16), 4

    def __init__(self, count):
        self.shape = count, HEIGHT, WIDTH, 3
        self.size = np.prod(self.shape)

    def __getitem__(self, key):
        number, *window = key
        tile = np.roll(skimage.data.astronaut(), 7 * number, axis=1) * np.uint16(257)
        return np.tile(tile, (8, 11, 1))[:HEIGHT, :WIDTH][tuple(window)]


def stroke_seconds(viewer, panel, start, end):
    """Return the time from the press to the canvas that shows the stroke."""
    canvas, layer = canvas_of(panel), panel.retouch.layers.image[0]
    before = canvas.grabFramebuffer()
    events = [(QEvent.Type.MouseButtonPress, start, LEFT), (QEvent.Type.MouseButtonRelease, end, NONE)]
    events = [(kind, on_screen(viewer, layer, pixel), held) for kind, pixel, held in events]
    began = time.perf_counter()
    for kind, place, held in events:
        QApplication.sendEvent(canvas, QMouseEvent(kind, place, place, LEFT, held, PLAIN))
    after = canvas.grabFramebuffer()
    seconds = time.perf_counter() - began
    assert after != before
    assert panel.retouch.result.canvas.origin(end) == panel.retouch.layers.number
    return seconds


@click.command(help=__doc__)
@click.option("--frames", "count", default=16, help="The length of the stack.")
def main(count):
    os.environ["NAPARI_CONFIG"] = ""  # Leave the user's settings alone.
    viewer = napari.Viewer()
    viewer.window.resize(1600, 1000)
    viewer.add_image(
        Frames(count), rgb=True, contrast_limits=(0, 65535), projection_mode="none", visible=False
    )
    panel = FusePanel(viewer)
    viewer.window.add_dock_widget(panel)
    panel.align.setCurrentText("never")
    retouch = fuse(panel, "max")  # The method has no bearing on the brush.
    for number in range(count):
        retouch.show_frame(number)
        settle(panel)
        if number + 1 in (4, count):
            click.echo(
                f"memory after seeing {number + 1} frames: {psutil.Process().memory_info().rss / 1e6:.0f} MB"
            )
    retouch.brush.setChecked(True)
    retouch.diameter.setValue(200)
    for zoom in ("whole image", "100%"):
        if zoom == "100%":
            viewer.scene.camera.zoom = 1
            settle(panel)
        for name, (down, right) in {"dab": (0, 0), "stroke of 1,000 pixels": (600, 800)}.items():
            times = []
            for step in range(5):
                start = HEIGHT // 2 - 20 * step, WIDTH // 2 - 20 * step
                times.append(stroke_seconds(viewer, panel, start, (start[0] + down, start[1] + right)))
                retouch.undo.click()
            click.echo(f"{name}, {zoom}: median {statistics.median(times):.3f} s, worst {max(times):.3f} s")
    viewer.close()


main()
