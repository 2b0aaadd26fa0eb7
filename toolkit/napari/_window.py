"""The window that `mfif view` opens."""

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mfif.io import MAX_PIXELS, StrPath

if TYPE_CHECKING:
    import napari


def view(
    sources: StrPath | Sequence[StrPath] = (), *, focus_axis: str | None = None, max_pixels: int = MAX_PIXELS
) -> "napari.Viewer":
    """Open napari with a stack and the panel that fuses it. A script then calls ``napari.run()``.

    Parameters
    ----------
    sources : path or sequence of paths, optional
        The stack, as for `mfif.io.open_stack`.
    focus_axis, max_pixels
        As for `mfif.io.open_stack`.

    Returns
    -------
    napari.Viewer
    """
    from mfif.napari._stacks import read_layers

    # What can go wrong is said before a window opens.
    layers = read_layers(sources, focus_axis=focus_axis, max_pixels=max_pixels) if sources else []
    try:
        import napari
    except ImportError as error:
        raise ImportError('the viewer needs napari; run pip install "mfif[napari]"') from error
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"} & os.environ.keys():
        raise OSError("there is no display to open a window on; log in with ssh -X, or use mfif fuse")
    from mfif.napari._fuse_panel import FusePanel

    viewer = napari.Viewer(title="mfif")
    panel = FusePanel(viewer)
    viewer.window.add_dock_widget(panel, name="Fuse and retouch")
    panel.add_stack(layers)
    return viewer
