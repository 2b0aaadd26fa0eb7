"""Between interleaved (H, W, C) pixels of any dtype and the float32 planes that methods decide on."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mfif.kernels.jit import Array, exact_kernel, formula, kernel
from mfif.kernels.threads import parallel


def _known_channels(pixels: Array) -> tuple[int, ...]:
    """Return a tuple as long as a pixel, so that loops over a few channels unroll and vectorise."""
    return (0,) * pixels.shape[2] if pixels.shape[2] <= 4 else ()


def _by_rows(function: Callable[..., None], pixels: Array, *args: Any) -> None:
    parallel(function, len(pixels), pixels, _known_channels(pixels), *args, cost=pixels[0].size / 4)


def _rounding(dtype: np.dtype) -> Array:
    """Return what to add to a value, and where to clip it, before it is cut to `dtype`."""
    return np.array([0.5, 0, np.iinfo(dtype).max] if dtype.kind == "u" else [0, -np.inf, np.inf], np.float32)


@formula
def _channels(pixels: Array, known: tuple[int, ...]) -> int:
    return len(known) if len(known) else pixels.shape[2]


def mix_channels(pixels: Array, weights: Array) -> Array:
    """Return the weighted sum of the channels as an (H, W) float32 plane."""
    plane = np.empty(pixels.shape[:2], np.float32)
    _by_rows(_mix_channels, pixels, weights.astype(np.result_type(pixels, np.float32)), plane)
    return plane


@kernel
def _mix_channels(
    pixels: Array, known: tuple[int, ...], weights: Array, plane: Array, start: int, stop: int
) -> None:
    channels = _channels(pixels, known)
    source, target = pixels[start:stop].reshape(-1), plane[start:stop].reshape(-1)
    for i in range(target.size):
        total = source[i * channels] * weights[0]
        for c in range(1, channels):
            total += source[i * channels + c] * weights[c]
        target[i] = total


def to_planes(pixels: Array, out: Array | None = None) -> Array:
    """Return (H, W, C) pixels as (C, H, W) float32."""
    if out is None:
        out = np.empty((pixels.shape[2], *pixels.shape[:2]), np.float32)
    _by_rows(_to_planes, pixels, out)
    return out


@kernel
def _to_planes(pixels: Array, known: tuple[int, ...], planes: Array, start: int, stop: int) -> None:
    channels = _channels(pixels, known)
    for y in range(start, stop):
        source = pixels[y].reshape(-1)
        for x in range(pixels.shape[1]):
            for c in range(channels):
                planes[c, y, x] = source[x * channels + c]


def from_planes(planes: Array, dtype: np.dtype) -> Array:
    """Return (C, H, W) float32 planes as (H, W, C) pixels, rounded and clipped for integers."""
    pixels = np.empty((*planes.shape[1:], len(planes)), dtype)
    _by_rows(_from_planes, pixels, np.ascontiguousarray(planes), *_rounding(dtype))
    return pixels


@kernel
def _from_planes(
    pixels: Array,
    known: tuple[int, ...],
    planes: Array,
    half: float,
    low: float,
    high: float,
    start: int,
    stop: int,
) -> None:
    channels = _channels(pixels, known)
    for y in range(start, stop):
        target = pixels[y].reshape(-1)
        for x in range(pixels.shape[1]):
            for c in range(channels):
                target[x * channels + c] = min(max(planes[c, y, x] + half, low), high)


def blend(first: Array, second: Array, weight: Array, out: Array) -> Array:
    """Fill `out` with `second` where the (H, W) float32 `weight` is 1 or more, `first` where it is 0 or less,
    and a mixture between. The images are (H, W, C), and `out` may be `first`."""
    _by_rows(_blend, first, second, weight, _rounding(out.dtype)[0], out)
    return out


@exact_kernel  # Reordered arithmetic would not copy a pixel exactly at a weight of 1.
def _blend(
    first: Array,
    known: tuple[int, ...],
    second: Array,
    weight: Array,
    half: float,
    out: Array,
    start: int,
    stop: int,
) -> None:
    channels = _channels(first, known)
    shares = np.empty(first[0].size, np.float32)
    mixed = np.empty(first[0].size, out.dtype)  # LLVM would not vectorise a loop from `first` onto itself
    for y in range(start, stop):
        for x in range(first.shape[1]):
            share = min(max(weight[y, x], np.float32(0)), np.float32(1))
            for c in range(channels):
                shares[x * channels + c] = share
        a, b, target = first[y].reshape(-1), second[y].reshape(-1), out[y].reshape(-1)
        for i in range(shares.size):
            mixed[i] = a[i] * (np.float32(1) - shares[i]) + b[i] * shares[i] + half
        for i in range(shares.size):
            target[i] = mixed[i]
