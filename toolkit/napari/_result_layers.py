"""A result, its depth and its aligned frames as layers in register with the layer that was fused."""

import dataclasses
import functools
from collections.abc import Iterable

import napari
import numpy as np
from napari.layers import Image

from mfif.jobs import Job
from mfif.napari._images import READER, LastImage, LayerData, LazyArray, Look, image_layers, looks
from mfif.napari._stacks import STACKS, position
from mfif.pipeline import Fusion
from mfif.retouching import Canvas, CorrectedFrames

MADE = "mfif result"
"""The entry of a layer's metadata that marks it as part of a result."""
BESIDE = "frame", "depth", "nothing"


class Result:
    """A fused stack, ready to be shown and retouched. Making it takes time, and needs no window."""

    def __init__(self, job: Job, fusion: Fusion) -> None:
        self.job, self.report = job, fusion.report
        self.canvas, self.frames = Canvas(fusion), CorrectedFrames(job.stack, fusion)
        self.looks = looks(np.atleast_3d(self.canvas.image), job.metadata)
        self.corner = fusion.transforms[job.reference][1::-1, 2] * bool(job.options.get("crop"))
        """The row and the column of the stack at which a cropped result begins."""
        self.frames.frame(job.reference)


class ResultLayers:
    """The layers of one `Result`, which are added to the viewer."""

    def __init__(self, viewer: napari.Viewer, result: Result, source: Image) -> None:
        self._viewer = viewer
        canvas, frames, shown = result.canvas, result.frames, result.looks
        scale, units = source.scale[-3:], source.units[-3:]
        translate = source.translate[-3:] + scale * (0, *result.corner)
        if len(shown) == 1 and STACKS not in source.metadata:
            own = {name: getattr(source, name) for name in ("colormap", "contrast_limits", "gamma")}
            shown = [dataclasses.replace(shown[0], options=shown[0].options | own)]
        flat = {"scale": scale[1:], "translate": translate[1:], "units": units[1:]}
        deep = {
            "scale": scale,
            "translate": translate,
            "units": units,
            "axis_labels": source.axis_labels[-3:],
        }

        depth = np.atleast_3d(canvas.depth)
        colours = {"rgb": False, "colormap": "turbo", "contrast_limits": (0, len(frames) - 1)}
        each = [Look(at, shown[at].label * (depth.shape[2] > 1), colours) for at in range(depth.shape[2])]
        read = LastImage(lambda number: frames.frame(number).pixels)
        aligned = LazyArray(read, frames.shape[:1], frames.shape[1:], frames.dtype)
        self.depth = self._add(image_layers("depth", depth, each, visible=False, **flat))
        self.frames = self._add(image_layers("aligned frames", aligned, shown, visible=False, **deep))
        for layer in self.frames:
            layer.metadata[READER] = read
        self.image = self._add(image_layers("fused", np.atleast_3d(canvas.image), shown, **flat))
        for leader, follower in zip(self.image, self.frames, strict=True):
            for name in ("contrast_limits", "gamma", "colormap"):
                getattr(leader.events, name).connect(functools.partial(_copy, name, leader, follower))
        for layer in viewer.layers:
            if layer == source or (
                STACKS in layer.metadata and layer.metadata[STACKS] == source.metadata.get(STACKS)
            ):
                layer.visible = False

    @property
    def all(self) -> list[Image]:
        return [*self.image, *self.frames, *self.depth]

    @property
    def present(self) -> bool:
        """Whether the user has left the result in the viewer."""
        return any(layer in self._viewer.layers for layer in self.image)

    @property
    def number(self) -> int:
        """The frame in view."""
        return position(self.frames[0], self._viewer.dims.point)[0] if self._viewer.dims.ndim > 2 else 0

    @number.setter
    def number(self, number: int) -> None:
        self._viewer.dims.set_point(-3, self.frames[0].data_to_world((number, 0, 0))[0])

    @property
    def channels(self) -> list[int]:
        """Those of the result's layers that are visible."""
        return [at for at, layer in enumerate(self.image) if layer.visible]

    def pixel(self, point: Iterable[float]) -> tuple[float, float]:
        """Return the result's row and column at a point of the viewer."""
        row, column = self.image[0].world_to_data(tuple(point))
        return float(row), float(column)

    def show_beside(self, what: str) -> None:
        """Split the view between the result and one of `BESIDE`. Both halves pan and zoom together."""
        first = min(self.channels, default=0) if len(self.depth) > 1 else 0
        for at, layer in enumerate(self.frames):
            layer.visible = what == "frame" and at in self.channels
        for at, layer in enumerate(self.depth):
            layer.visible = what == "depth" and at == first
        grid = self._viewer.canvas.grid
        grid.stride, grid.enabled = -len(self.image), what != "nothing"

    def refresh(self) -> None:
        """Show what the canvas holds now."""
        for layer in (*self.image, *self.depth):
            layer.refresh(extent=False, thumbnail=False)

    def release(self) -> None:
        """Give the mouse and the keys back to napari."""
        for layer in self.all:
            layer.mouse_drag_callbacks.clear()
            layer.keymap.clear()
            layer.mouse_pan, layer.cursor = True, "standard"

    def remove(self) -> None:
        """Take the layers out of the viewer."""
        for layer in self.all:
            if layer in self._viewer.layers:
                self._viewer.layers.remove(layer)

    def _add(self, layers: Iterable[LayerData]) -> list[Image]:
        return [self._viewer.add_image(data, metadata={MADE: True}, **options) for data, options, _ in layers]


def _copy(name: str, leader: Image, follower: Image) -> None:
    setattr(follower, name, getattr(leader, name))
