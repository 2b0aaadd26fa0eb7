"""Frames on their way from the caller to a fusion method, one at a time."""

import dataclasses
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from mfif._arrays import as_image
from mfif.kernels.backend import CPU, Backend, choose_backend
from mfif.kernels.jit import Array


@dataclasses.dataclass(frozen=True)
class Frame:
    """One checked frame of a stack."""

    pixels: Any
    """Contiguous (H, W, C) values in the caller's dtype, on `backend`. Never written to."""
    number: int
    """The position in the caller's stack."""
    name: str
    """What messages call it."""
    ndim: int = 3
    """The number of axes that it came with."""
    cover: Array | None = None
    """After alignment, the columns ``start:stop`` of each row that hold real data, as (H, 2) int32 on the
    host. The pixels outside repeat the frame's edge. None if every pixel is real."""
    transform: Array = dataclasses.field(default_factory=lambda: np.eye(3))
    """The 3×3 matrix that takes (x, y, 1) in the reference to this frame as the caller gave it."""
    backend: Backend = CPU

    def covered(self) -> Array:
        """Return `cover` as an (H, W) boolean mask."""
        if self.cover is None:
            return np.ones(self.pixels.shape[:2], bool)
        columns = np.arange(self.pixels.shape[1])
        return (self.cover[:, :1] <= columns) & (columns < self.cover[:, 1:])


def visiting_order(count: int, reference: int | None) -> list[int]:
    """Return frame numbers from the reference up to the last, then from the reference down to the first."""
    if reference is None:
        reference = count // 2
    if reference not in range(-count, count):
        raise ValueError(f"reference is {reference!r}, but there are {count} frames")
    reference %= count
    return [*range(reference, count), *range(reference - 1, -1, -1)]


def checked_frames(
    frames: Iterable[Any], reference: int | None, device: str | None = None
) -> Iterator[Frame]:
    """Yield at least two frames of one shape and dtype, the reference first.

    A sequence is indexed in `visiting_order`; its `names` attribute, if any, names frames in messages.
    """
    first = backend = None
    count = 0
    for number, given in _numbered(frames, reference):
        name = frames.names[number] if hasattr(frames, "names") else f"frame {number}"
        backend = backend or choose_backend(device, given)
        pixels = as_image(given, name, -1, backend, any_scale=True)
        if not _indexable(frames):  # An iterator may write the next frame into the same memory.
            pixels = backend.copy(pixels)
        frame = Frame(pixels, number, name, np.ndim(given), backend=backend)
        layout = frame.pixels.shape[: frame.ndim], frame.pixels.dtype
        first = first or (name, *layout)
        for what, seen, expected in zip(("shape", "dtype"), layout, first[1:], strict=True):
            if seen != expected:
                raise ValueError(f"{name} has {what} {seen}, but {first[0]} has {expected}; they must match")
        count += 1
        yield frame
    _check_count(count)


def drained(items: list[Any]) -> Iterator[Any]:
    """Yield a list's items and let go of them, since a frame can be large."""
    while items:
        yield items.pop(0)


def _indexable(frames: Any) -> bool:
    return isinstance(frames, Sequence) or hasattr(frames, "shape")


def _numbered(frames: Any, reference: int | None) -> Iterable[tuple[int, Any]]:
    if isinstance(frames, str | os.PathLike):
        raise TypeError(f"frames is the path {str(frames)!r}; pass images, or mfif.io.open_stack(path)")
    if _indexable(frames):
        count = frames.shape[0] if hasattr(frames, "shape") else len(frames)
        _check_count(count)
        return ((number, frames[number]) for number in visiting_order(count, reference))
    if reference not in (None, 0):
        raise ValueError(f"reference is {reference!r}, but an iterator's is its first frame; pass a sequence")
    return enumerate(frames)


def _check_count(count: int) -> None:
    if count < 2:
        raise ValueError(f"fusion needs at least two frames, but got {count}")
