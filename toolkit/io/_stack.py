"""Focus stacks on disk, checked from their headers and decoded a frame at a time."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import overload

import numpy as np

from mfif.core.axes import FIRST, LAST, nearly_same_size
from mfif.core.blocks import block_means
from mfif.core.source import Source, as_source
from mfif.io._hyperstack import mean_step
from mfif.io._metadata import Metadata
from mfif.io._plane import Array, Plane, reading
from mfif.io._readers import is_raw
from mfif.io._selection import EVERYTHING, Selection
from mfif.kernels.runtime.copying import contiguous

_BLOCKS = 16  # along the longer side of a thumbnail


class Stack(Sequence[Array]):
    """Frames of one shape and dtype that are decoded when indexed, from any thread. See `open_stack`.

    Frames come without their alpha channel. What is transparent in one is filled in from the middle frame,
    so that the empty borders which other aligners leave are not taken for sharp detail.
    """

    def __init__(self, planes: Sequence[Plane], selection: Selection = EVERYTHING) -> None:
        self.inputs = {path for plane in planes for path in (plane.path, *plane.companions)}
        """Every file that the stack is read from, and those that the selection leaves out."""
        self.selection = selection
        self.numbers = selection.numbers(len(planes))
        """Each frame's number before the selection."""
        planes = selection.apply(planes)
        middle = planes[len(planes) // 2]
        planes = [_turned_like(plane, middle) for plane in planes]
        for plane in planes:
            _check_alike(plane, middle)
        if all(is_raw(plane.path) for plane in planes):
            from mfif.io._raw import balanced_like

            planes = balanced_like(middle, planes)
        self.planes = list(planes)
        self.names = [plane.name for plane in planes]
        """What messages call each frame."""
        self.paths = [plane.path for plane in planes]
        """Each frame's file."""
        self.shape = (len(planes), *middle.shape(alpha=False))
        """(N, H, W) or (N, H, W, C)."""
        self.dtype = middle.dtype
        even = all(plane.stored_shape == middle.stored_shape for plane in planes)
        self.tiled = even and all(
            plane.chunk and plane.orientation == 1 and not plane.alpha for plane in planes
        )
        """Whether `window` can be used."""
        self.chunk = middle.chunk or (1, *self.shape[1:3])
        """The frames, rows and columns that are stored together."""
        self.at = middle.at
        """Its position and time point within its file, such as ``(("p", 1), ("t", 20))``."""

    @classmethod
    def of_arrays(cls, frames: Sequence[Array], metadata: Metadata | None = None, name: str = "") -> "Stack":
        """Wrap (H, W) or (H, W, C) arrays of any library, which are loaded when indexed."""
        height, width, channels = (*frames[0].shape, 1)[:3]
        shape, known = (height, width, channels), metadata or Metadata()
        decoders = [functools.partial(_loaded, frames, number) for number in range(len(frames))]
        model = Plane(Path(name), shape, np.dtype(frames[0].dtype), np.asarray, known.copy)
        return cls([dataclasses.replace(model, decode=d, part=f"frame {n}") for n, d in enumerate(decoders)])

    def __len__(self) -> int:
        return len(self.planes)

    @overload
    def __getitem__(self, number: int) -> Array: ...
    @overload
    def __getitem__(self, number: slice) -> Sequence[Array]: ...
    def __getitem__(self, number: int | slice) -> Array | Sequence[Array]:
        if isinstance(number, slice):
            if not self.planes[number]:
                return []
            part = Stack(self.planes[number])
            part.numbers = self.numbers[number]
            return part
        plane = self.planes[number]
        if not plane.alpha:
            return plane.read(alpha=False)
        pixels = plane.read(alpha=True)
        frame = contiguous(pixels[..., :-1]).reshape(self.shape[1:])
        if (empty := pixels[..., -1] == 0).any():
            frame[empty] = self._filler[empty]
        return frame

    def __repr__(self) -> str:
        return f"<Stack {self.shape} {self.dtype}: {self.names[0]} to {self.names[-1]}>"

    def window(self, number: int, rows: slice, columns: slice) -> Array:
        """Return ``self[number][rows, columns]`` of a Zarr or a tiled TIFF, decoding only those tiles."""
        if not self.tiled:
            raise ValueError(f"{self.names[number]} is not an upright, tiled TIFF without alpha")
        with reading(self.names[number]):
            pixels = self.planes[number].decode(rows, columns)
        return np.ascontiguousarray(pixels.reshape(*pixels.shape[:2], *self.shape[3:]), self.dtype)

    def metadata(self, number: int) -> Metadata:
        """Return a frame's metadata, for `imwrite`."""
        metadata = self.planes[number].metadata()
        return dataclasses.replace(metadata, z_step=self.spacing(self._z_step(metadata)))

    def z_step(self) -> float | None:
        """Return the micrometres between the files' frames, taken or not, if the files tell."""
        return self._z_step(self.planes[len(self) // 2].metadata())

    def spacing(self, z_step: float | None) -> float | None:
        """Return the distance between the frames that were taken, or None if it is not even."""
        strides = {abs(b - a) for a, b in itertools.pairwise(self.numbers)} or {1}
        return z_step * strides.pop() if z_step and len(strides) == 1 else None

    def _z_step(self, metadata: Metadata) -> float | None:
        if metadata.z_step or metadata.z_position is None:
            return metadata.z_step
        first, last = (self.planes[end].metadata().z_position for end in (0, -1))
        return mean_step(first, last, abs(self.numbers[-1] - self.numbers[0]) + 1)

    def opacity(self, number: int) -> Array | None:
        """Return a frame's (H, W) alpha channel, or None if it has none."""
        plane = self.planes[number]
        return plane.read(alpha=True)[..., -1] if plane.alpha else None

    @functools.cached_property
    def _filler(self) -> Array:
        return self.planes[len(self) // 2].read(alpha=False)


@as_source.register
def _source(stack: Stack, axis: int = FIRST, channel_axis: int | None = LAST) -> Source:
    if axis != 0 or channel_axis not in (-1, 3):
        raise ValueError("a stack from files knows its axes; leave axis and channel_axis out")
    metadata = stack.metadata(len(stack) // 2)
    return Source(
        stack,
        len(stack),
        stack.names,
        channel_axis=-1,
        colour=False if metadata.channels else _holds_colours(stack, metadata),
        from_stage=metadata.from_stage,
        pixel_size=metadata.pixel_size,
        z_step=metadata.z_step,
        thread_safe=True,
        decodes=True,
    )


def _holds_colours(stack: Stack, metadata: Metadata) -> bool | None:
    """Colour and an extra sample, such as a mask, belong together. Without one the usual rule holds."""
    extras = len(metadata.extra_samples) - metadata.alpha
    return (*stack.shape, 1)[3] - extras == 3 if extras > 0 else None


def _loaded(frames: Sequence[Array], number: int) -> Array:
    return np.asarray(frames[number])


def _turned_like(plane: Plane, model: Plane) -> Plane:
    """A camera that points straight down tags its frames with any turn, though it has not moved."""
    if plane.orientation == model.orientation or plane.stored_shape != model.stored_shape:
        return plane
    turned = dataclasses.replace(plane, orientation=model.orientation)
    if plane.shape(alpha=False) != model.shape(alpha=False):
        return turned
    # Half a turn leaves the size as it is, so only the pixels tell a wrong tag from a turned picture.
    wanted = _thumbnail(model)
    return max(turned, plane, key=lambda choice: float((_thumbnail(choice) * wanted).sum()))


def _thumbnail(plane: Plane) -> Array:
    """Return the brightness in blocks, less its mean. They are too large for focus or shake to matter."""
    values = np.atleast_3d(plane.read(alpha=False)).sum(axis=2, dtype=np.float32)
    values = block_means(values, math.ceil(max(values.shape) / _BLOCKS))
    return values - values.mean()


def _check_alike(plane: Plane, model: Plane) -> None:
    own, usual = plane.shape(alpha=False), model.shape(alpha=False)
    if not (own == usual or (nearly_same_size(own, usual) and not plane.alpha)) or plane.dtype != model.dtype:
        seen = f"{plane.name} is {_layout(plane)}, but {model.name} is {_layout(model)}"
        raise ValueError(f"{seen}; all frames must match")


def _layout(plane: Plane) -> str:
    height, width, channels = (*plane.shape(alpha=False), 1)[:3]
    return f"{width} × {height} with {channels} channel{'s' * (channels > 1)} of {np.dtype(plane.dtype)}"
