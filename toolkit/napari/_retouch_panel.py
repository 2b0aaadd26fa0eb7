"""The part of the panel that follows a fusion: the per-frame report, the click and the brush."""

import html
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

import napari
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import (
    QAbstractItemView,
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QPushButton,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)
from superqt import QLabeledSlider

from mfif.core.report import FrameRecord
from mfif.napari._controls import Worker, button
from mfif.napari._result_layers import BESIDE, Result, ResultLayers

LEFT_BUTTON = 1
NAME_PIXELS = 120
CLICK_PIXELS = 4
"""How far on the screen the pointer may slip in a click. More is a drag."""


class MouseEvent(Protocol):
    """What napari tells a mouse callback."""

    type: str
    button: int
    pos: tuple[float, float]
    position: tuple[float, ...]


class RetouchPanel(QWidget):
    """Looks into one result and paints on it."""

    said = Signal(str)

    def __init__(self, viewer: napari.Viewer, result: Result, layers: ResultLayers) -> None:
        super().__init__()
        self._viewer, self.result, self.layers = viewer, result, layers
        self.unsaved = False
        """Whether strokes were made or undone since the result was last saved."""
        self.loader = Worker(self)
        self.loader.failed.connect(self.said)

        self.beside = QComboBox()
        self.beside.addItems(BESIDE)
        self.beside.currentTextChanged.connect(layers.show_beside)
        self.report = _report_table(result)
        self.report.cellClicked.connect(lambda row, _: self.show_frame(row))
        self.brush = QPushButton("Brush")
        self.brush.setCheckable(True)
        self.brush.setToolTip("Drag to paint from the frame in view into the result (B)")
        self.brush.toggled.connect(self._set_cursor)
        self.undo = button("Undo", self._undo, "Ctrl+Z")
        self.redo = button("Redo", self._redo, "Ctrl+Shift+Z")
        longest = max(result.canvas.image.shape[:2])
        self.diameter, self.feather = _slider(1, max(longest // 8, 100), longest // 25), _slider(0, 50, 2)
        self.diameter.valueChanged.connect(self._set_cursor)

        form, tools = QFormLayout(self), QHBoxLayout()
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("Beside it", self.beside)
        form.addRow(self.report)
        for tool in (self.brush, self.undo, self.redo):
            tools.addWidget(tool)
        form.addRow(tools)
        form.addRow("Brush size", self.diameter)
        form.addRow("Soft edge", self.feather)

        for layer in layers.image:
            layer.events.visible.connect(self._follow_channels)
        for layer in layers.all:
            layer.mouse_drag_callbacks.append(self._on_mouse)
            layer.bind_key("B", lambda _: self.brush.click())
            layer.bind_key("Control-Z", lambda _: self.undo.click())
            layer.bind_key("Control-Shift-Z", lambda _: self.redo.click())
        self.destroyed.connect(lambda: layers.release())
        viewer.dims.events.point.connect(self._follow_slider)
        layers.number = result.job.reference
        layers.show_beside(self.beside.currentText())
        self._follow_slider()
        self._enable_history()

    def discard(self) -> None:
        """Remove the panel and its layers."""
        self._viewer.dims.events.point.disconnect(self._follow_slider)
        self.layers.remove()
        self.setParent(None)
        self.deleteLater()

    def show_frame(self, number: int) -> None:
        """Bring a frame into view, once it is read."""
        self.loader.start(lambda: self.result.frames.frame(number).number, self._move_slider)

    def _move_slider(self, number: int) -> None:
        if self.layers.present and self._viewer.dims.ndim > 2:
            self.layers.number = number
            self.beside.setCurrentText("frame")

    def _follow_slider(self) -> None:
        """Read the frame in view, even if its layer is hidden, so that the brush is ready."""
        number = self.layers.number
        self.report.selectRow(number)
        if not self.result.frames.loaded(number):
            self.loader.start(lambda: self.result.frames.frame(number), lambda _: None)

    def _follow_channels(self) -> None:
        self.layers.show_beside(self.beside.currentText())

    def _set_cursor(self) -> None:
        painting = self.brush.isChecked()
        for layer in self.layers.all:
            layer.mouse_pan = not painting
            layer.cursor_size = self.diameter.value() * abs(layer.scale[-1])
            # napari 0.10 crashes when a split view changes after its "circle" cursor has been shown.
            layer.cursor = "square" if painting else "standard"
        if painting and self.layers.image[-1] in self._viewer.layers:
            self._viewer.layers.selection.active = self.layers.image[-1]

    def _on_mouse(self, layer: napari.layers.Image, event: MouseEvent) -> Iterator[None]:
        """Follow the mouse from press to release. napari resumes this at each event, and updates `event`."""
        flat = tuple(self._viewer.dims.displayed) == (self._viewer.dims.ndim - 2, self._viewer.dims.ndim - 1)
        if event.button == LEFT_BUTTON and flat and self.isEnabled():
            yield from (self._paint(event) if self.brush.isChecked() else self._pick(event))

    def _pick(self, event: MouseEvent) -> Iterator[None]:
        (x, y), (row, column) = event.pos, self.layers.pixel(event.position)
        yield
        while event.type == "mouse_move":
            yield
        number = self.result.canvas.origin((row, column), min(self.layers.channels, default=0))
        if number is not None and abs(event.pos[0] - x) + abs(event.pos[1] - y) <= CLICK_PIXELS:
            name = _short_name(self.result.report[number])
            self.said.emit(f"Row {round(row)}, column {round(column)} came from frame {number}: {name}")
            self.show_frame(number)

    def _paint(self, event: MouseEvent) -> Iterator[None]:
        canvas, number = self.result.canvas, self.layers.number
        if not (frame := self.result.frames.loaded(number)):
            self.said.emit(f"Frame {number} is still being read.")
            self._follow_slider()
            return
        self.said.emit(f"Painting from frame {number}: {_short_name(self.result.report[number])}")
        channels = self.layers.channels if canvas.index.ndim == 3 else None
        stroke = canvas.stroke(
            frame, self.diameter.value() / 2, feather=self.feather.value(), channels=channels
        )
        while event.type != "mouse_release":
            stroke.extend(self.layers.pixel(event.position))
            self._changed()
            yield
        stroke.extend(self.layers.pixel(event.position))  # napari drops moves that come fast.
        self._changed()
        if not stroke.painted:
            self.said.emit(f"Frame {number} has no usable pixels there.")

    def _undo(self) -> None:
        self.result.canvas.undo()
        self._changed()

    def _redo(self) -> None:
        self.result.canvas.redo()
        self._changed()

    def _changed(self) -> None:
        self.unsaved = True
        self.layers.refresh()
        self._enable_history()

    def _enable_history(self) -> None:
        self.undo.setEnabled(self.result.canvas.can_undo)
        self.redo.setEnabled(self.result.canvas.can_redo)


def _short_name(record: FrameRecord) -> str:
    return Path(record.name).name


def _slider(low: int, high: int, value: int) -> QLabeledSlider:
    slider = QLabeledSlider(Qt.Orientation.Horizontal)
    slider.setRange(low, high)
    slider.setValue(value)
    return slider


def _report_table(result: Result) -> QTableWidget:
    table = QTableWidget(len(result.report), 3)
    table.setHorizontalHeaderLabels(["Frame", "Share", "Corrections"])
    table.setVerticalHeaderLabels([str(record.number) for record in result.report])
    table.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
    table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
    table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
    for record in result.report:
        cells = _short_name(record), f"{record.share:.0%}", ", ".join([*record.done, *record.notes])
        details = [f"{name}: {why}" for name, why in {**record.done, **record.notes}.items()]
        details += [f"{name} = {value:.4g}" for name, value in record.measured.items()]
        for column, text in enumerate(cells):
            table.setItem(record.number, column, item := QTableWidgetItem(text))
            item.setToolTip("<br>".join(map(html.escape, details)))
    table.resizeColumnsToContents()
    table.setColumnWidth(0, min(table.columnWidth(0), NAME_PIXELS))
    table.setTextElideMode(Qt.TextElideMode.ElideLeft)  # Names differ at their ends.
    table.setWordWrap(False)
    table.resizeRowsToContents()
    table.horizontalHeader().setStretchLastSection(True)
    return table
