"""Keeps napari's sliders moving while frames are read.

napari slices its layers on the window's thread. Its experimental background slicing would do instead, but in
0.10 that crashes under PySide6.
"""

import threading

import napari
from qtpy.QtCore import QObject

from mfif.napari._controls import Worker
from mfif.napari._images import READER
from mfif.napari._stacks import position


class SmoothSlider(Worker):
    """Lets lazy layers show their last frame when a slider moves, and redraws them once the new one is read.

    napari tells its own layers of a move before it tells a plug-in. Only a read in between is hurried, so a
    layer's data is right for any other reader.
    """

    def __init__(self, viewer: napari.Viewer, parent: QObject) -> None:
        super().__init__(parent)
        self._viewer = viewer
        self._point = viewer.dims.point
        for event in (
            viewer.dims.events.point,
            viewer.dims.events.current_step,
            viewer.layers.events.inserted,
        ):
            event.connect(self._catch_up)
        self.destroyed.connect(lambda: _unhurry(viewer))
        self._catch_up()

    def _hurried(self) -> bool:
        return (
            threading.current_thread() is threading.main_thread() and self._viewer.dims.point != self._point
        )

    def _catch_up(self) -> None:
        self._point = self._viewer.dims.point
        behind = []
        for layer in self._viewer.layers:
            if reader := layer.metadata.get(READER):
                reader.hurried = self._hurried
                if layer.visible and not reader.holds(at := tuple(position(layer, self._point)[:-2])):
                    behind.append((layer, reader, at))
        if behind:
            self.start(
                lambda: [reader.load(at).shape for _, reader, at in behind],
                lambda _: self._redraw([layer for layer, _, _ in behind]),
            )

    def _redraw(self, layers: list[napari.layers.Image]) -> None:
        for layer in layers:
            if layer.metadata[READER].holds(tuple(position(layer, self._viewer.dims.point)[:-2])):
                layer.refresh(extent=False)


def _unhurry(viewer: napari.Viewer) -> None:
    for layer in viewer.layers:
        if reader := layer.metadata.get(READER):
            reader.hurried = lambda: False
