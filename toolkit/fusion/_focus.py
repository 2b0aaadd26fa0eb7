"""What methods decide on: a frame's grey values, on a scale that does not depend on its gain or offset."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from mfif.core.frames import Frame
from mfif.core.levels import Levels
from mfif.fusion._registry import Request
from mfif.kernels.filters import guided as guided_kernels
from mfif.kernels.fusion.blending import mix_channels
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.backend import CPU

_LUMA = (0.299, 0.587, 0.114)


def channel_weights(channels: int, request: Request) -> Array:
    """Return each channel's share in grey: the focus channel alone, the luma of RGB, or equal shares."""
    if request.focus_channel is not None:
        return (np.arange(channels) == range(channels)[request.focus_channel]).astype(np.float32)
    return np.array(_LUMA if channels == 3 else [1 / channels] * channels, np.float32)


def grey(pixels: Array, request: Request, span: float) -> Array:
    """Return (H, W, C) pixels as an (H, W) float32 plane, in units of `span`."""
    return mix_channels(pixels, channel_weights(pixels.shape[2], request) / np.float32(span))


def value_span(frame: Frame, request: Request) -> float:
    """Return the distance from black to white in a frame, which the papers take to be 255."""
    return (frame.levels or Levels.of(frame.pixels)).channel(request.focus_channel).span()


def patched(frames: Iterator[Frame]) -> Iterator[Frame]:
    """Yield the frames with the reference's pixels in what they do not cover.

    Wide filters would otherwise carry a frame's padding into the part that it does cover.
    """
    reference = next(frames)
    yield reference
    for frame in frames:
        if frame.valid is not None:
            pixels = np.where(frame.valid[..., None], frame.pixels, reference.pixels)
            frame = dataclasses.replace(frame, pixels=pixels)
        yield frame


def where_covered(frame: Frame, plane: Array, otherwise: float = 0) -> Array:
    """Overwrite what `frame` does not cover in an (H, W) plane, and return the plane."""
    if frame.valid is not None:
        plane[~frame.valid] = otherwise
    return plane


def around(operation: np.ufunc, values: Array) -> Array:
    """Combine each value with its eight neighbours in the last two axes, whose edges repeat."""
    padded = np.pad(values, [(0, 0)] * (values.ndim - 2) + [(1, 1)] * 2, "edge")
    rows = operation(operation(padded[..., :-2, :], padded[..., 1:-1, :]), padded[..., 2:, :])
    return operation(operation(rows[..., :-2], rows[..., 1:-1]), rows[..., 2:])


def guided(plane: Array, guide: Array, radius: int, eps: float, out: Array | None = None) -> Array:
    """Return the guided filter of one (H, W) plane by another, as float32."""
    out = np.empty(plane.shape, np.float32) if out is None else out
    guided_kernels.guided(CPU, plane, guide, radius, min(max(eps, 1e-30), 1e38), out)
    return out
