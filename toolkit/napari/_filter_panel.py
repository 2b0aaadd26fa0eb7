"""The panel that previews any filter on the image in view."""

import napari
import numpy as np
from napari.layers import Image
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QSlider,
    QVBoxLayout,
    QWidget,
)

from mfif import filters
from mfif.core.arrays import white
from mfif.kernels.runtime.arrays import Array
from mfif.napari._controls import LayerChooser, Message, Panel, Worker
from mfif.napari._filter_settings import Slider, settings_of
from mfif.napari._stacks import full_size, position

PREVIEW = "mfif preview"
"""The entry of a layer's metadata that marks it as this panel's."""
STEPS = 1000


class FilterPanel(Panel):
    """The dock widget that shows a filter's effect as its sliders move, and the call that gives it.

    Parameters
    ----------
    napari_viewer : napari.Viewer
        The viewer whose layers it filters.
    """

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self._viewer = napari_viewer
        self.preview: Image | None = None
        self.controls: dict[str, _Number | _Choice] = {}
        self.image = LayerChooser(napari_viewer, lambda layer: PREVIEW not in layer.metadata)
        self.filter = QComboBox()
        self.filter.addItems(dir(filters))
        self.filter.setCurrentText("edge_aware")
        self.shown = QCheckBox("Show the preview")
        self.shown.setChecked(True)
        self.message = Message()
        self.worker = Worker(self)
        self.worker.failed.connect(self.message.setText)

        column, choices, self._form = QVBoxLayout(self), QFormLayout(), QFormLayout()
        choices.addRow("Image", self.image)
        choices.addRow("Filter", self.filter)
        column.addLayout(choices)
        column.addLayout(self._form)
        column.addWidget(self.shown)
        column.addWidget(self.message)
        column.addStretch()
        self.image.chosen.connect(self._offer_settings)
        self.filter.currentTextChanged.connect(self._offer_settings)
        self.shown.toggled.connect(self._toggle)
        napari_viewer.dims.events.point.connect(self._follow_sliders)
        self._at: list[int] = []
        self._offer_settings()

    def _offer_settings(self) -> None:
        while self._form.rowCount():
            self._form.removeRow(0)
        self.controls = {}
        if (layer := self.image.layer) is None:
            self.message.setText("Open an image to filter.")
            return
        low, high = layer.contrast_limits
        for name, setting in settings_of(
            self.filter.currentText(), (high - low) / white(np.dtype(layer.dtype))
        ):
            self.controls[name] = control = (
                _Number(setting) if isinstance(setting, Slider) else _Choice(setting)
            )
            control.changed.connect(self._update)
            self._form.addRow(name, control)
        self._update()

    def _toggle(self) -> None:
        if self.preview is not None:
            self.preview.visible = self.shown.isChecked()
        self._update()

    def _follow_sliders(self) -> None:
        layer = self.image.layer
        if layer in self._viewer.layers and position(layer, self._viewer.dims.point)[:-2] != self._at:
            self._update()

    def _update(self) -> None:
        layer, name = self.image.layer, self.filter.currentText()
        if layer is None or not self.shown.isChecked():
            return
        self._at = at = position(layer, self._viewer.dims.point)[:-2]
        data, settings = (
            full_size(layer),
            {setting: control.value() for setting, control in self.controls.items()},
        )
        given = "".join(f", {setting}={value!r}" for setting, value in settings.items() if value is not None)
        self.message.setText("Filtering…")
        self.worker.start(
            lambda: getattr(filters, name)(np.asarray(data[tuple(at)]), **settings),
            lambda image: self._show(image, layer, f"mfif.filters.{name}(image{given})"),
        )

    def _show(self, image: Array, source: Image, call: str) -> None:
        if not self.shown.isChecked():
            return
        look = {name: getattr(source, name) for name in ("colormap", "contrast_limits", "gamma")}
        look |= {name: getattr(source, name)[-2:] for name in ("scale", "translate", "units")}
        old = self.preview if self.preview in self._viewer.layers else None
        if old is not None and old.metadata[PREVIEW] == source.unique_id:
            old.data = image
        else:
            if old is not None:
                self._viewer.layers.remove(old)
            name, metadata = f"{source.name} filtered", {PREVIEW: source.unique_id}
            self.preview = self._viewer.add_image(image, rgb=source.rgb, name=name, metadata=metadata, **look)
        if not self.worker.busy:
            self.message.setText(call)


class _Number(QWidget):
    changed = Signal()

    def __init__(self, setting: Slider) -> None:
        super().__init__()
        self._setting = setting
        self.slider, self._label, self.automatic = (
            QSlider(Qt.Orientation.Horizontal),
            QLabel(),
            QCheckBox("auto"),
        )
        self.slider.setRange(0, STEPS)
        self.slider.setValue(round(STEPS * setting.fraction()))
        self._label.setMinimumWidth(45)
        self.automatic.setChecked(setting.optional)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        for widget in (self.slider, self._label, self.automatic):
            row.addWidget(widget)
        self.automatic.setVisible(setting.optional)
        self.slider.valueChanged.connect(self._moved)
        self.automatic.toggled.connect(self._announce)
        self._announce()

    def value(self) -> float | None:
        return None if self.automatic.isChecked() else self._setting.value(self.slider.value() / STEPS)

    def _moved(self) -> None:
        self.automatic.setChecked(False) if self.automatic.isChecked() else self._announce()

    def _announce(self) -> None:
        self._label.setText("" if self.value() is None else f"{self.value():g}")
        self.changed.emit()


class _Choice(QComboBox):
    changed = Signal()

    def __init__(self, choices: tuple[str, ...]) -> None:
        super().__init__()
        self.addItems(choices)
        self.currentTextChanged.connect(lambda: self.changed.emit())

    def value(self) -> str:
        return self.currentText()
