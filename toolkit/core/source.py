"""The one type that arrays, sequences, iterators and files all become before they are fused."""

import dataclasses
import functools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from mfif.core.axes import FIRST, LAST, Axes, Unset, axes_by_position
from mfif.kernels.runtime.backend import on_gpu


class Indexable(Protocol):
    """An array of any library, or a sequence."""

    def __getitem__(self, index: Any, /) -> Any: ...


@dataclasses.dataclass(frozen=True)
class Source:
    """One focus stack, and all that is known of it."""

    frames: Indexable | Iterator[Any]
    """Gives frame k at ``[k]``, or else each frame once."""
    count: int | None
    """The number of frames; None for an iterator."""
    names: Sequence[str] = ()
    """What messages call each frame, if not by its number."""
    channel_axis: int | None = LAST
    """Where a frame with three axes has its channels."""
    colour: bool | None = None
    """Whether the channels are colours, and not separate measurements. By default three or four are."""
    from_stage: bool = False
    """Whether a microscope stepped along Z: the values are measurements, and the frames are in register."""
    pixel_size: tuple[float, float] | None = None
    """Along x and y, in micrometres."""
    z_step: float | None = None
    """Between frames, in micrometres."""
    thread_safe: bool = False
    """Whether another thread may read ahead. A caller's code may be tied to its thread, as a driver is."""
    decodes: bool = False
    """Whether getting a frame is work that is worth doing ahead."""
    lazy: bool = False
    """Whether `frames` is one (N, H, W[, C]) Dask or Zarr array, or a list of them, to be fused in tiles."""

    def name(self, number: int) -> str:
        """Return what messages call a frame."""
        return self.names[number] if self.names else f"frame {number}"

    def holds_colours(self, channels: int) -> bool:
        """Tell whether that many channels are a photograph's colours."""
        return channels in (3, 4) if self.colour is None else self.colour


@functools.singledispatch
def as_source(
    frames: Iterable[object] | Source, axis: int = FIRST, channel_axis: int | None = LAST
) -> Source:
    """Return a caller's stack as a `Source`. `mfif.io` registers its own type here."""
    if isinstance(frames, Source):
        return frames
    if isinstance(frames, str | os.PathLike):
        raise TypeError(f"frames is the path {str(frames)!r}; pass images, or mfif.io.open_stack(path)")
    if (shape := shape_of(frames)) is not None:
        check_count(shape[0] if shape and isinstance(axis, Unset) else 2)
        axes = axes_by_position(shape, axis, channel_axis)
        if axes.series:
            raise ValueError(f"frames has shape {shape}, which holds several stacks; pass one at a time")
        return array_source(frames, axes, {})
    if axis != 0:
        raise ValueError(f"axis is {axis!r}, but frames is not one array; leave axis out")
    # Counted as if the frames were stacked. Axis 0 is then taken, so it can only mean a frame's first.
    within = channel_axis - 1 if isinstance(channel_axis, int) and channel_axis > 0 else channel_axis
    if not isinstance(frames, Sequence):
        return Source(iter(frames), None, channel_axis=within)
    plain = isinstance(frames, list | tuple) and not any(map(on_gpu, frames))
    return Source(frames, len(frames), channel_axis=within, thread_safe=plain, lazy=is_lazy(frames))


def is_lazy(array: object) -> bool:
    """Tell whether `array` is a Dask or Zarr array, or a list that starts with one."""
    if isinstance(array, list | tuple) and array:
        array = array[0]
    return type(array).__module__.partition(".")[0] in ("dask", "zarr")


def shape_of(frames: object) -> tuple[int, ...] | None:
    """Return the shape of any library's array, or None for a sequence or an iterator of frames."""
    shape = None if isinstance(frames, Sequence | Source) else getattr(frames, "shape", None)
    return None if shape is None else tuple(shape)


def array_source(array: Any, axes: Axes, stack: Mapping[int, int]) -> Source:
    """Return the stack of an array that lies at the indices `stack` along its series axes.

    A lazy array must be Dask's, unless it is (N, H, W[, C]) already.
    """
    count = array.shape[axes.focus]
    channel_axis = -1 if axes.channel is None else axes.frame_channel
    if not is_lazy(array):
        frames = _Slices(array, axes.focus, stack) if stack or axes.focus else array
        return Source(frames, count, channel_axis=channel_axis, thread_safe=isinstance(array, np.ndarray))
    order = [*stack, axes.focus, *axes.plane, *([] if axes.channel is None else [axes.channel])]
    if stack or order != sorted(order):
        array = array.transpose(order)[tuple(stack.values())]
    return Source(array, count, channel_axis=channel_axis, lazy=True)


def visiting_order(count: int, reference: int | None) -> list[int]:
    """Return frame numbers from the reference up to the last, then from the reference down to the first."""
    if reference is None:
        reference = count // 2
    if reference not in range(-count, count):
        raise ValueError(f"reference is {reference!r}, but there are {count} frames")
    reference %= count
    return [*range(reference, count), *range(reference - 1, -1, -1)]


def check_count(count: int) -> None:
    """Raise unless there are frames enough to fuse."""
    if count < 2:
        raise ValueError(f"fusion needs at least two frames, but got {count}")


@dataclasses.dataclass(frozen=True)
class _Slices:
    array: Indexable
    axis: int
    stack: Mapping[int, int]

    def __getitem__(self, number: int) -> object:
        fixed = {**self.stack, self.axis: number}
        return self.array[tuple(fixed.get(axis, slice(None)) for axis in range(max(fixed) + 1))]
