"""What is gathered from every frame of a stack, beside the composite."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from mfif.kernels.fusion.decision import locate
from mfif.kernels.runtime.arrays import Array, DeviceArray
from mfif.kernels.runtime.backend import Backend
from mfif.kernels.runtime.jit import Constant, float32, uint32
from mfif.kernels.runtime.pixelwise import pixel_step, pixelwise


class Projections(NamedTuple):
    """Each value's least, greatest and mean over the frames so far, as (H, W, C) images."""

    darkest: DeviceArray
    brightest: DeviceArray
    mean: DeviceArray
    """Times `mean_gain`."""


class ValueRange(NamedTuple):
    """The values in samples of whole frames, which all their tiles share."""

    least: float
    most: float
    white: float
    """The size of the brightest ones, but for a few highlights."""
    grey: bool
    """Whether all channels are the same."""

    @classmethod
    def of(cls, values: Array) -> "ValueRange":
        """Measure (C, n) samples."""
        least, most, rank = float(values.min()), float(values.max()), -1 - values.size // 1000
        typical = float(np.partition(abs(values), rank, axis=None)[rank])
        return cls(least, most, max(typical, most / 2, -least / 2), bool((values[:3] == values[0]).all()))

    def joined(self, other: "ValueRange") -> "ValueRange":
        """Return the range that holds both."""
        least, most = min(self.least, other.least), max(self.most, other.most)
        return ValueRange(least, most, max(self.white, other.white), self.grey and other.grey)


class Candidates(NamedTuple):
    """The light from which restoration may take, and the scale at which it sees that."""

    detail: DeviceArray
    """(3, h, w), reduced: what the composite lacks of the frames' strongest detail."""
    darkest: DeviceArray
    brightest: DeviceArray
    mean: DeviceArray
    values: ValueRange
    reduction: int


def mean_gain(dtype: DTypeLike) -> int:
    """Return the factor on the mean of such frames. That of 8-bit ones is kept in 16, to halve its size."""
    return 256 if dtype == np.uint8 else 1


def projections(backend: Backend, frame: DeviceArray) -> Projections:
    """Return the projections of one (H, W, C) frame."""
    mean = backend.empty(frame.shape, np.uint16 if frame.dtype == np.uint8 else np.float32)
    first = Projections(backend.copy(frame), backend.copy(frame), mean)
    update_projections(backend, first, frame, 1)
    return first


def update_projections(backend: Backend, sums: Projections, frame: DeviceArray, count: int) -> None:
    """Take in frame number `count`, counted from 1."""
    values, darkest, brightest, mean = (image.reshape(len(frame), -1) for image in (frame, *sums))
    gain, rounding = float32(mean_gain(frame.dtype)), float32(0.5 if mean.dtype.kind == "u" else 0)
    project(backend, values.shape, values, darkest, brightest, mean, float32(1 / count), gain, rounding)


def enlarged(backend: Backend, plane: DeviceArray, shape: tuple[int, ...], factor: int) -> DeviceArray:
    """Return a NumPy plane on `backend`, enlarged `factor` times and cut or extended to `shape`."""
    out = backend.empty(shape)
    enlarge(backend, shape, backend.put(plane[None].astype(np.float32, copy=False)), float32(1 / factor), out)
    return out


@pixel_step
def bilinear(
    planes: DeviceArray, k: int, rows: tuple[int, int, float], columns: tuple[int, int, float]
) -> float:
    """Interpolate plane `k` at a place that `locate` has found."""
    upper, lower, down = uint32(rows[0]), uint32(rows[1]), rows[2]
    left, right, across = uint32(columns[0]), uint32(columns[1]), columns[2]
    above = planes[k, upper, left] + across * (planes[k, upper, right] - planes[k, upper, left])
    below = planes[k, lower, left] + across * (planes[k, lower, right] - planes[k, lower, left])
    return above + down * (below - above)


@pixelwise
def enlarge(y: int, x: int, planes: DeviceArray, step: float, out: DeviceArray) -> None:
    """Fill `out` from the first of `planes`, enlarged by 1 / `step`."""
    out[y, x] = bilinear(planes, 0, locate(y, step, planes.shape[1]), locate(x, step, planes.shape[2]))


@pixelwise
def block_grey(
    y: int,
    x: int,
    frame: DeviceArray,
    weights: DeviceArray,
    out: DeviceArray,
    side: Constant,
    depth: Constant,
) -> None:
    """Sum a square block that lies wholly in an (H, W·C) frame, under the `weights` of one of its rows."""
    total = float32(0)
    for row in range(len(side)):
        for i in range(len(side) * len(depth)):
            total += weights[i] * float32(frame[y * len(side) + row, x * len(side) * len(depth) + i])
    out[y, x] = total


@pixelwise
def project(
    y: int,
    x: int,
    frame: DeviceArray,
    darkest: DeviceArray,
    brightest: DeviceArray,
    mean: DeviceArray,
    share: float,
    gain: float,
    rounding: float,
) -> None:
    """Add an (H, W·C) frame to the projections. `mean` holds values times `gain`, and moves by `share`."""
    value = frame[y, x]
    old = float32(mean[y, x]) if share < float32(1) else float32(0)
    darkest[y, x] = value if float32(value) < float32(darkest[y, x]) else darkest[y, x]
    brightest[y, x] = value if float32(value) > float32(brightest[y, x]) else brightest[y, x]
    mean[y, x] = old + (float32(value) * gain - old) * share + rounding


@pixelwise
def keep_brighter(
    y: int, x: int, frame: DeviceArray, channel: int, number: int, image: DeviceArray, index: DeviceArray
) -> None:
    """Copy a pixel of an (H, W, C) frame to `image`, and note its `number`, if `channel` is brighter."""
    if float32(frame[y, x, channel]) > float32(image[y, x, channel]):
        index[y, x] = number
        for c in range(frame.shape[2]):
            image[y, x, c] = frame[y, x, c]
