"""The panel that opens a stack, fuses it and saves the result."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import napari
from napari.layers import Image
from qtpy.QtGui import QDragEnterEvent, QDropEvent
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QMessageBox,
    QProgressBar,
    QVBoxLayout,
    QWidget,
)

from mfif.core.report import summary
from mfif.fusion import methods
from mfif.io import StrPath, natural_key
from mfif.jobs import Job, check_one_burst
from mfif.napari._controls import LayerChooser, Message, Panel, Worker, button
from mfif.napari._images import LayerData
from mfif.napari._result_layers import MADE, Result, ResultLayers
from mfif.napari._retouch_panel import RetouchPanel
from mfif.napari._slider import SmoothSlider
from mfif.napari._stacks import STACKS, axis_names, home, read_layers, stack_of, usual_focus_axis

ALIGN = {"where needed": "auto", "always": True, "never": False}


class FusePanel(Panel):
    """The dock widget that fuses a stack, and then offers to retouch and save it.

    Parameters
    ----------
    napari_viewer : napari.Viewer
        The viewer whose layers it fuses.
    """

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self._viewer = napari_viewer
        self.retouch: RetouchPanel | None = None
        self.setAcceptDrops(True)
        self.setMinimumWidth(300)

        self.stack = LayerChooser(napari_viewer, lambda layer: layer.ndim > 2 and MADE not in layer.metadata)
        self.focus_axis, self.method, self.align = QComboBox(), QComboBox(), QComboBox()
        self.method.addItems(methods())
        self.align.addItems(list(ALIGN))
        self.crop = QCheckBox("Crop to what every frame covers")
        self.one_stack = QCheckBox("Several takes as one (--one-stack)")
        self.open_button = button(
            "Open…", self._ask_for_files, "Choose the frames, or one file that holds them"
        )
        self.fuse_button = button("Fuse", self._fuse)
        self.save_button = button("Save…", self._ask_where_to_save)
        self.save_depth = QCheckBox("with the depth map")
        self.save_depth.setChecked(True)
        self.progress = QProgressBar()
        self.message = Message("Drop a folder or files on this panel, or choose a layer.")

        self.worker = Worker(self)
        self.cancel_button = button("Cancel", self.worker.cancel)
        self.worker.progressed.connect(self._show_progress)
        self.worker.failed.connect(self.message.setText)
        self.worker.busy_changed.connect(self._enable)
        self.slider = SmoothSlider(napari_viewer, self)
        self.slider.failed.connect(self.message.setText)
        self.stack.chosen.connect(self._offer_axes)

        self._form = QFormLayout()
        self._form.addRow("Stack", _row(self.stack, self.open_button))
        self._form.addRow("Focus axis", self.focus_axis)
        self._form.addRow("Method", self.method)
        self._form.addRow("Align", self.align)
        self._form.addRow(self.crop)
        self._form.addRow(self.one_stack)
        self._form.addRow(_row(self.fuse_button, self.cancel_button))
        self._form.addRow(self.progress)
        self._column = QVBoxLayout(self)
        self._column.addLayout(self._form)
        self._column.addLayout(_row(self.save_button, self.save_depth))
        self._column.addWidget(self.message)
        self._column.addStretch()
        self._offer_axes()

    def open(self, sources: Sequence[StrPath]) -> None:
        """Read a stack's headers in the background, and add it to the viewer."""
        in_order = sorted(sources, key=natural_key)  # A file manager gives them as they were clicked.
        self.message.setText("Opening…")
        self.worker.start(lambda: read_layers(in_order), self.add_stack)

    def add_stack(self, layers: Sequence[LayerData]) -> None:
        """Add the layers of a stack that has been opened."""
        for data, options, _ in layers:
            self._viewer.add_image(data, **options)
            self.message.setText("Press Fuse.")

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        """Write the retouched result in the background, with the stack's bit depth and metadata."""
        retouch = self.retouch
        if retouch is None:
            raise ValueError("there is no result to save; fuse a stack first")
        depth = path.with_name(f"{path.stem.removesuffix('.ome')}_depth.tif")
        maps = {"depth": depth} if self.save_depth.isChecked() else {}
        job = dataclasses.replace(retouch.result.job, output=path, maps=maps, overwrite=overwrite)
        canvas = retouch.result.canvas

        def write() -> None:
            job.check()
            job.save(canvas.result())

        def written(_: None) -> None:
            retouch.unsaved = False
            self.message.setText(f"Saved {' and '.join(path.name for path in job.paths)}.")

        self.message.setText("Saving…")
        self.worker.start(write, written)
        self.cancel_button.setEnabled(False)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(not self.worker.busy and any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        self.open([url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()])

    def _ask_for_files(self) -> None:
        if paths := QFileDialog.getOpenFileNames(self, "Open a focus stack")[0]:
            self.open(paths)

    def _ask_where_to_save(self) -> None:
        assert self.retouch
        source = home(self.retouch.result.job.stack)
        usual = source.parent / f"{source.stem.removesuffix('.ome')}_fused.tif"
        kinds = "Images (*.tif *.tiff *.png *.jpg *.jpeg)"
        if name := QFileDialog.getSaveFileName(self, "Save the result", str(usual), kinds)[0]:
            # The dialog has asked before it names a file that exists.
            self.save(Path(name if Path(name).suffix else f"{name}.tif"), overwrite=Path(name).exists())

    def _fuse(self) -> None:
        layer = self.stack.layer
        assert layer is not None
        if self.retouch and self.retouch.unsaved:
            question = "Fusing again discards the strokes that are not saved. Go on?"
            if QMessageBox.question(self, "mfif", question) != QMessageBox.StandardButton.Yes:
                return
        options = {
            "method": self.method.currentText(),
            "align": ALIGN[self.align.currentText()],
            "crop": self.crop.isChecked(),
        }
        point, focus, progress = self._viewer.dims.point, self.focus_axis.currentIndex(), self.worker.progress
        one_stack = self.one_stack.isChecked()

        def fuse() -> Result:
            job = Job(stack_of(layer, point, focus), options=options, tiles=False)
            if not one_stack:
                check_one_burst(job.stack)
            return Result(job, job.fuse(progress))

        self.message.setText("Fusing… The first run also compiles its kernels.")
        self.worker.start(fuse, lambda result: self._show(result, layer))

    def _show(self, result: Result, source: Image) -> None:
        if self.retouch:
            self.retouch.discard()
        self.retouch = RetouchPanel(self._viewer, result, ResultLayers(self._viewer, result, source))
        self.retouch.said.connect(self.message.setText)
        self._column.insertWidget(1, self.retouch, stretch=1)
        self._viewer.fit_to_view()
        advice = "Click a pixel to see its frame. The brush paints from the frame in view."
        self.message.setText(f"{summary(result.report)} {advice}".strip())
        self._enable()

    def _offer_axes(self) -> None:
        layer = self.stack.layer
        self.focus_axis.clear()
        if layer is not None and STACKS not in layer.metadata:
            self.focus_axis.addItems(axis_names(layer))
            self.focus_axis.setCurrentIndex(usual_focus_axis(layer))
        for widget in (self.focus_axis, self._form.labelForField(self.focus_axis)):
            widget.setVisible(self.focus_axis.count() > 1)
        self._enable()

    def _show_progress(self, done: int, total: int) -> None:
        self.progress.setRange(0, total)
        self.progress.setValue(done)

    def _enable(self) -> None:
        busy = self.worker.busy
        self.open_button.setEnabled(not busy)
        self.fuse_button.setEnabled(not busy and self.stack.layer is not None)
        self.save_button.setEnabled(not busy and self.retouch is not None)
        self.cancel_button.setEnabled(busy)
        self.progress.setVisible(busy)
        if self.retouch:
            self.retouch.setEnabled(not busy)


def _row(first: QWidget, second: QWidget) -> QHBoxLayout:
    row = QHBoxLayout()
    row.addWidget(first, stretch=1)
    row.addWidget(second)
    return row
