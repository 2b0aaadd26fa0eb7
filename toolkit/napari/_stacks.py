"""From files to layers, and from any image layer back to a `Stack`."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from mfif.core.axes import CHANNEL_NAMES, FOCUS_NAMES
from mfif.io import MAX_PIXELS, Metadata, Stack, StrPath, open_stacks
from mfif.kernels.runtime.arrays import Array
from mfif.napari._images import READER, LastImage, LayerData, LazyArray, image_layers, looks

if TYPE_CHECKING:
    from napari.layers import Image

STACKS = "mfif stacks"
"""The entry of a layer's metadata that holds the stacks which it shows."""


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[LayerData]]:
    """Return the function that napari calls to open a stack that is dropped on its window."""
    return read_layers


def read_layers(
    sources: StrPath | Sequence[StrPath], *, focus_axis: str | None = None, max_pixels: int = MAX_PIXELS
) -> list[LayerData]:
    """Return the lazy layers of a stack. Time points and positions of one shape get a slider of their own."""
    alike: dict[object, list[Stack]] = {}
    for stack in open_stacks(sources, focus_axis=focus_axis, max_pixels=max_pixels).values():
        alike.setdefault((stack.shape, stack.dtype), []).append(stack)
    return [layer for stacks in alike.values() for layer in _layers_of(stacks)]


def _layers_of(stacks: list[Stack]) -> list[LayerData]:
    first, several = stacks[0], len(stacks) > 1

    @LastImage
    def read(*at: int) -> Array:
        return np.atleast_3d(stacks[at[0] if several else 0][at[-1]])

    counts = (len(stacks), len(first)) if several else (len(first),)
    middle = [(count - 1) // 2 for count in counts]  # where napari puts its sliders
    image, metadata = read(*middle), first.metadata(middle[-1])
    width, height = metadata.pixel_size or (1, 1)
    unit = "µm" if metadata.pixel_size else "pixel"
    layers = image_layers(
        home(first).name,
        LazyArray(read, counts, image.shape, image.dtype),
        looks(image, metadata),
        scale=(1, metadata.z_step or 1, height, width)[-len(counts) - 2 :],
        units=("pixel", "µm" if metadata.z_step else "pixel", unit, unit)[-len(counts) - 2 :],
        axis_labels=("stack", "frame", "y", "x")[-len(counts) - 2 :],
        metadata={STACKS: stacks, READER: read},
    )
    return list(layers)


def home(stack: Stack) -> Path:
    """Return the file that holds a stack, or the folder that holds its files."""
    return Path(os.path.commonpath([path.absolute() for path in stack.paths]))


def full_size(layer: "Image") -> Array:
    """Return a layer's data, or the finest level of it."""
    return layer.data[0] if layer.multiscale else layer.data


def position(layer: "Image", point: Sequence[float]) -> list[int]:
    """Return the layer's index along each axis that is nearest to the sliders' `point`."""
    indices = np.rint(layer.world_to_data(point)).astype(int)
    return np.clip(indices, 0, np.subtract(full_size(layer).shape[: layer.ndim], 1)).tolist()


def axis_names(layer: "Image") -> list[str]:
    """Return the names of a layer's axes but for its rows and columns: an xarray's, or else napari's."""
    return [str(name) for name in getattr(full_size(layer), "dims", layer.axis_labels)][: layer.ndim - 2]


def usual_focus_axis(layer: "Image") -> int:
    """Return the axis that is called Z, or else the last one before the rows that is not the channels'."""
    names = [name.lower() for name in axis_names(layer)]
    return max(
        range(len(names)), key=lambda at: (names[at] in FOCUS_NAMES, names[at] not in CHANNEL_NAMES, at)
    )


def stack_of(layer: "Image", point: Sequence[float], focus: int) -> Stack:
    """Return the stack along a layer's axis `focus`, with the other axes where the sliders' `point` is."""
    at = position(layer, point)
    if stacks := layer.metadata.get(STACKS):
        return stacks[at[0] if len(stacks) > 1 else 0]
    data, names = full_size(layer), [name.lower() for name in axis_names(layer)]
    channel = next((axis for axis, name in enumerate(names) if name in CHANNEL_NAMES and axis != focus), None)
    if layer.rgb:
        channel = None

    def read(number: int) -> Array:
        key = [
            number if axis == focus else slice(None) if axis == channel else at[axis]
            for axis in range(len(names))
        ]
        frame = np.asarray(data[tuple(key)])
        return np.moveaxis(frame, 0, -1) if channel is not None else frame[..., :3] if rgb else frame

    rgb, sides = layer.rgb, data.shape[layer.ndim - 2 : layer.ndim]
    channels = () if channel is None else ("",) * data.shape[channel]
    height, width, step = (_micrometres(layer, axis) for axis in (-2, -1, focus))
    metadata = Metadata(channels=channels, from_stage=names[focus] in FOCUS_NAMES, z_step=step)
    if width and height:
        metadata = dataclasses.replace(metadata, pixel_size=(width, height))
    shape = (*sides, 3) if rgb else (*sides, len(channels)) if channels else sides
    frames = LazyArray(read, (data.shape[focus],), shape, np.dtype(data.dtype))
    return Stack.of_arrays(cast("Sequence[Array]", frames), metadata, layer.source.path or layer.name)


def _micrometres(layer: "Image", axis: int) -> float | None:
    step = abs(float(layer.scale[axis])) * layer.units[axis]
    return float(step.to("micrometer").magnitude) if step.check("[length]") else None
