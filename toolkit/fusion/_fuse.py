"""The public `fuse`: checks, alignment, a method, and the result in the caller's form."""

import dataclasses
import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from mfif._frames import Frame, checked_frames
from mfif.fusion._registry import CUDA_METHODS, Request, find_method
from mfif.kernels.jit import Array


class Fusion(NamedTuple):
    """A fused image, with how it was made."""

    image: Any
    """The result, with a frame's shape and dtype."""
    index: Any  # type: ignore[assignment]
    """(H, W) int32: the frame that gave the most to each pixel."""
    confidence: Any
    """(H, W) float32 from 0, where the frames look alike, to 1."""
    transforms: Array
    """(N, 3, 3): for each frame, the matrix that takes (x, y, 1) in the result to that frame."""


def fuse(
    frames: Iterable[Any],
    *,
    method: str = "ynet",
    align: bool | Literal["auto"] = "auto",
    reference: int | None = None,
    crop: bool = False,
    device: str | None = None,
    full_output: bool = False,
    focus_channel: int | None = None,
    **options: Any,
) -> Any:
    """Merge frames focused at different depths into one sharp image."""
    function = find_method(method)
    stream = checked_frames(frames, reference, device)
    transforms: dict[int, Array] = {}

    def recorded(stream: Iterator[Frame]) -> Iterator[Frame]:
        for frame in stream:
            transforms[frame.number] = frame.transform
            yield frame

    first = next(stream)
    ndim = first.ndim
    stream = itertools.chain([first], stream)
    fused = function(recorded(stream), Request(full_output, focus_channel), **options)
    image = fused.image.reshape(fused.image.shape[:ndim])
    if not full_output:
        return image
    return Fusion(image, fused.index, fused.confidence, np.array([transforms[n] for n in sorted(transforms)]))
