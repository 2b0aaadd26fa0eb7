"""What both panels are built from: work in the background, a line for messages, a list of layers."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

import napari
from napari.layers import Image
from qtpy.QtCore import QCoreApplication, QEvent, QObject, Qt, QTimer, Signal
from qtpy.QtWidgets import QComboBox, QLabel, QPushButton, QSizePolicy, QWidget

T = TypeVar("T")

POLL_MILLISECONDS = 15
"""How often the window looks at its worker: once for each refresh of a screen."""


class Cancelled(Exception):
    """Raised within the work, to stop it."""


class Worker(QObject):
    """Runs one function at a time on another thread. Of those that wait their turn, only the newest runs.

    The window polls, so the other thread never touches a Qt object, and may outlive it.
    """

    progressed = Signal(int, int)
    failed = Signal(str)
    busy_changed = Signal(bool)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._stop = threading.Event()
        self._running: Future[Callable[[], object]] | None = None
        self._waiting: Callable[[], Callable[[], object]] | None = None
        self._count = 0, 0
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._poll)
        stop = self._stop
        self.destroyed.connect(lambda: stop.set())
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self._finish)

    @property
    def busy(self) -> bool:
        return self._running is not None

    def start(self, work: Callable[[], T], then: Callable[[T], object]) -> None:
        """Call ``work()`` in the background, and `then` with its result on this thread."""

        def run() -> Callable[[], object]:
            result = work()
            return lambda: then(result)

        self._waiting = run
        if not self.busy:
            self._next()

    def progress(self, done: int, total: int | None) -> None:
        """Report from within the work, which is also where it can be cancelled."""
        if self._stop.is_set():
            raise Cancelled
        self._count = done, total or 0

    def cancel(self) -> None:
        """Stop the work at its next `progress`, and drop its result."""
        self._waiting = None
        self._stop.set()

    def _next(self) -> None:
        self._stop.clear()
        self._count = 0, 0
        work, self._running, self._waiting = self._waiting, None, None
        self._timer.stop()
        if work:
            thread = ThreadPoolExecutor(1, "mfif-window")
            self._running = thread.submit(work)
            thread.shutdown(wait=False)
            self._timer.start(POLL_MILLISECONDS)
        self.busy_changed.emit(self.busy)

    def _poll(self) -> None:
        self.progressed.emit(*self._count)
        if not (finished := self._running) or not finished.done():
            return
        cancelled = self._stop.is_set()
        self._next()
        if cancelled:
            self.failed.emit("Cancelled.")
        elif error := finished.exception():
            self.failed.emit(in_words(error))
        else:
            finished.result()()

    def _finish(self) -> None:
        """Let a file that is being written be completed."""
        self.cancel()
        if self._running:
            wait([self._running])


def in_words(error: BaseException) -> str:
    """Return what the command line would say of an error."""
    return f"Error: {' '.join(str(error).split()) or type(error).__name__}"


class Panel(QWidget):
    """A dock widget that ends when it is closed. napari only detaches it, and it would still hear events."""

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.deleteLater()
        super().changeEvent(event)


class Message(QLabel):
    """A line of text that wraps, can be copied, and never takes a file's name for markup."""

    def __init__(self, text: str = "") -> None:
        super().__init__(text)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setWordWrap(True)
        # Otherwise a long path would widen the panel.
        self.setSizePolicy(QSizePolicy.Policy.Ignored, self.sizePolicy().verticalPolicy())


class LayerChooser(QComboBox):
    """A list of the viewer's image layers that `suits` accepts, kept up to date."""

    chosen = Signal()

    def __init__(self, viewer: napari.Viewer, suits: Callable[[Image], bool]) -> None:
        super().__init__()
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._viewer, self._suits = viewer, suits
        self._layers: list[Image] = []
        for event in (
            viewer.layers.events.inserted,
            viewer.layers.events.removed,
            viewer.layers.events.renamed,
        ):
            event.connect(self._update)
        self.currentIndexChanged.connect(lambda: self.chosen.emit())
        self._update()

    @property
    def layer(self) -> Image | None:
        return self._layers[self.currentIndex()] if self._layers else None

    def _update(self) -> None:
        """List the layers anew, and choose one that has just been added."""
        before, known = self.layer, self._layers
        self._layers = [
            layer for layer in self._viewer.layers if isinstance(layer, Image) and self._suits(layer)
        ]
        wanted = [layer for layer in self._layers if layer not in known] or [before]
        self.blockSignals(True)
        self.clear()
        self.addItems([layer.name for layer in self._layers])
        self.setCurrentIndex(self._layers.index(wanted[-1]) if wanted[-1] in self._layers else 0)
        self.blockSignals(False)
        if self.layer != before:
            self.chosen.emit()


def button(text: str, action: Callable[[], object], tip: str = "") -> QPushButton:
    """Return a button that calls `action` without arguments."""
    made = QPushButton(text)
    made.setToolTip(tip)
    made.clicked.connect(lambda: action())
    return made
