"""The restoration network's input planes, and what its output does to the composite."""

import math

from mfif.kernels.fusion.decision import locate
from mfif.kernels.fusion.evidence import bilinear
from mfif.kernels.runtime.arrays import DeviceArray
from mfif.kernels.runtime.jit import Constant, Value, float32, formula
from mfif.kernels.runtime.pixelwise import pixel_step, pixelwise

CANDIDATES = 4  # The strongest detail, and the darkest, brightest and mean value
INPUT_PLANES = 16  # The colours of the composite and of each candidate less it, and the candidates' range
OUTPUT_PLANES = CANDIDATES + 3  # A weight for each candidate, and a residual for each colour

LEVEL_GAIN = float32(2)
DIFFERENCE_GAIN = float32(64)  # Brings a difference of four 8-bit levels to 1.
FARTHEST = float32(2)  # Times white. A highlight beyond it would be unlike all that the network has seen.
ONE = float32(1)


@formula
def level_plane(value: Value) -> Value:
    """Return the network's view of the composite, on which white is 1. Also used on tensors."""
    return value * LEVEL_GAIN - ONE


@formula
def difference_plane(value: Value, root: Value) -> Value:
    """Return the network's view of a difference, given ``sqrt(1 + DIFFERENCE_GAIN * abs(value))``."""
    return value * DIFFERENCE_GAIN / root


@pixel_step
def _level(total: float, scale: float, black: float) -> float:
    return min(max(total * scale - black, -FARTHEST), FARTHEST)


@pixel_step
def _seen(difference: float) -> float:
    return difference_plane(difference, math.sqrt(ONE + DIFFERENCE_GAIN * abs(difference)))


@pixelwise
def restoration_input(
    y: int,
    x: int,
    image: DeviceArray,
    detail: DeviceArray,
    darkest: DeviceArray,
    brightest: DeviceArray,
    mean: DeviceArray,
    mean_scale: float,
    scale: float,
    black: float,
    top: int,
    left: int,
    planes: DeviceArray,
    side: Constant,
) -> None:
    """Fill a pixel of (16, h, w) `planes` from a block of (H, W, C) images, whose edges repeat.

    `scale` brings the sum of a block of white to 1 above `black`. `top` and `left` are counted in blocks.
    """
    height, width, depth = image.shape
    row, column = min(top + y, detail.shape[1] - 1), min(left + x, detail.shape[2] - 1)
    extent = float32(0)
    for colour in range(3):
        c = min(colour, depth - 1)
        own = dark = bright = average = float32(0)
        for i in range(len(side)):
            v = min((top + y) * len(side) + i, height - 1)
            for j in range(len(side)):
                u = min((left + x) * len(side) + j, width - 1)
                own += float32(image[v, u, c])
                dark += float32(darkest[v, u, c])
                bright += float32(brightest[v, u, c])
                average += float32(mean[v, u, c])
        own, average = _level(own, scale, black), _level(average * mean_scale, scale, black)
        dark, bright = _level(dark, scale, black), _level(bright, scale, black)
        planes[colour, y, x] = level_plane(own)
        planes[3 + colour, y, x] = _seen(detail[colour, row, column] * float32(len(side) * len(side)) * scale)
        planes[6 + colour, y, x] = _seen(dark - own)
        planes[9 + colour, y, x] = _seen(bright - own)
        planes[12 + colour, y, x] = _seen(average - own)
        extent += bright - dark
    planes[15, y, x] = _seen(extent)


@pixelwise
def apply_restoration(
    y: int,
    x: int,
    image: DeviceArray,
    detail: DeviceArray,
    darkest: DeviceArray,
    brightest: DeviceArray,
    mean: DeviceArray,
    mean_scale: float,
    values: tuple[float, float, float, bool],
    rounding: float,
    planes: DeviceArray,
    step: float,
) -> None:
    """Move a pixel of `image` towards the candidates, by the network's output enlarged by 1 / `step`.

    `values` is a `ValueRange`. The result leaves it only where a frame does.
    """
    least, most, white, grey = values
    rows, columns = locate(y, step, detail.shape[1]), locate(x, step, detail.shape[2])
    of_detail, to_darkest = bilinear(planes, 0, rows, columns), bilinear(planes, 1, rows, columns)
    to_brightest, to_mean = bilinear(planes, 2, rows, columns), bilinear(planes, 3, rows, columns)
    for c in range(image.shape[2]):
        own, dark, bright = float32(image[y, x, c]), float32(darkest[y, x, c]), float32(brightest[y, x, c])
        change = to_darkest * (dark - own) + to_brightest * (bright - own)
        change += to_mean * (float32(mean[y, x, c]) * mean_scale - own)
        if c < 3:
            change += of_detail * bilinear(detail, c, rows, columns)
            change += white * bilinear(planes, CANDIDATES + (1 if grey else c), rows, columns)
        if change != float32(0):  # Otherwise a float64 keeps all its digits.
            image[y, x, c] = min(max(own + change, min(least, dark)), max(most, bright)) + rounding
