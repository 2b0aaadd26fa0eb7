"""Frames on their way from a source to a fusion method, one at a time."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np

from mfif.core.arrays import as_image
from mfif.core.axes import Unset, check_channels_last, nearly_same_size
from mfif.core.levels import Levels
from mfif.core.report import FrameRecord
from mfif.core.source import Source, check_count, visiting_order
from mfif.kernels.devices import choose_backend
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.backend import CPU, Backend
from mfif.kernels.runtime.threads import read_ahead, thread_count

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Frame:
    """One checked frame of a stack."""

    pixels: Array
    """Contiguous (H, W, C) values in the caller's dtype, on `backend`. Never written to."""
    record: FrameRecord
    ndim: int = 3
    """The number of axes that it came with."""
    valid: Array | None = None
    """An (H, W) boolean mask, on `backend`, of the pixels that may have weight; None if all may. The others
    hold plausible values, since filters reach into them."""
    transform: Array = dataclasses.field(default_factory=lambda: np.eye(3))
    """The 3×3 matrix that takes (x, y, 1) in the reference to this frame as the caller gave it."""
    backend: Backend = CPU
    levels: Levels | None = None
    """If this is one tile of a larger frame, the levels of the whole."""
    extent: tuple[int, int] | None = None
    """Its own rows and columns, if `pixels` was cut or padded at the bottom and right to match the first."""

    @property
    def number(self) -> int:
        """The position in the caller's stack."""
        return self.record.number

    @property
    def name(self) -> str:
        """What messages call it."""
        return self.record.name

    def sample(self) -> Array:
        """Return the whole frame's pixels on `sample_grid`, as a NumPy array."""
        return self.backend.sample(self.pixels) if self.levels is None else self.levels.sample


def fitted(frame: Frame, size: tuple[int, ...]) -> Frame:
    """Return a frame cut, or padded with its last pixels, at the bottom and right to `size`."""
    height, width = frame.pixels.shape[:2]
    if (height, width) == size[:2]:
        return frame
    lack = (0, max(size[0] - height, 0)), (0, max(size[1] - width, 0)), (0, 0)
    pixels = np.pad(frame.backend.to_host(frame.pixels)[: size[0], : size[1]], lack, "edge")
    return dataclasses.replace(frame, pixels=frame.backend.put(pixels), extent=(height, width))


def read_frames(
    source: Source, reference: int | None = None, device: str | None = None, *, fit: bool = False
) -> Iterator[Frame]:
    """Yield at least two frames of one shape and dtype, in `visiting_order` unless they are an iterator's.

    Where it pays, the next frame is decoded or uploaded on another thread. With `fit`, frames of
    `nearly_same_size` are `fitted` to the first.
    """
    frames = _checked(source, reference, device, fit)
    if device == "cuda":
        ahead = source.thread_safe and not choose_backend(device, None).simulated
    else:
        ahead = source.thread_safe and source.decodes and thread_count() > 1
    return read_ahead(frames) if ahead else frames


def drained(items: list[T]) -> Iterator[T]:
    """Yield a list's items and let go of them, since a frame can be large."""
    while items:
        yield items.pop(0)


def _checked(source: Source, reference: int | None, device: str | None, fit: bool) -> Iterator[Frame]:
    first = backend = None
    count = 0
    for number, given in _numbered(source, reference):
        name = source.name(number)
        backend = backend or choose_backend(device, given)
        pixels = as_image(given, name, source.channel_axis, backend, any_scale=True)
        if isinstance(source.channel_axis, Unset):
            check_channels_last(pixels.shape[0], pixels.shape[2])
        if source.count is None:  # An iterator may write the next frame into the same memory.
            pixels = backend.copy(pixels)
        frame = Frame(pixels, FrameRecord(number, name), np.ndim(given), backend=backend)
        if fit and first and nearly_same_size(pixels.shape[: frame.ndim], first[1]):
            frame = fitted(frame, first[1])
        layout = frame.pixels.shape[: frame.ndim], frame.pixels.dtype
        first = first or (name, *layout)
        for what, seen, expected in zip(("shape", "dtype"), layout, first[1:], strict=True):
            if seen != expected:
                raise ValueError(f"{name} has {what} {seen}, but {first[0]} has {expected}; they must match")
        count += 1
        yield frame
    check_count(count)


def _numbered(source: Source, reference: int | None) -> Iterable[tuple[int, Array]]:
    frames = source.frames
    if isinstance(frames, Iterator):
        if reference not in (None, 0):
            raise ValueError(
                f"reference is {reference!r}, but an iterator's is its first frame; pass a sequence"
            )
        return enumerate(frames)
    check_count(source.count or 0)
    return ((number, frames[number]) for number in visiting_order(source.count or 0, reference))
