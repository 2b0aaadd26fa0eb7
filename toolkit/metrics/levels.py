"""Users' images as the levels 0..255, on which the metrics and their rules for ties are defined."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from mfif.core.arrays import check_layout, not_finite, positive
from mfif.kernels.metrics.levels import to_grey
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.threads import parallel

Colour = Literal["grey", "channels"]

COLOUR_RULES = {
    "grey": "colour is scored as 8-bit grey, round(0.2989 R + 0.5870 G + 0.1140 B)",
    "channels": "each channel is scored at 8 bits, and the scores are averaged",
}


def check_colour(colour: str) -> None:
    """Raise unless `colour` names a colour rule."""
    if colour not in COLOUR_RULES:
        raise ValueError(f"colour is {colour!r}; pass 'grey' or 'channels'")


def to_levels(image: ArrayLike, name: str, data_range: float | None) -> Array:
    """Return an image as uint8, without an opaque alpha channel. It may be a view of the input."""
    array = np.asarray(image)
    if array.dtype.kind not in "buif":
        raise TypeError(f"{name} has dtype {array.dtype}; pass an array of real numbers")
    check_layout(array.shape, np.dtype(np.uint8), name)
    if array.dtype != np.uint8:
        array = _quantise(array, name, data_range)
    opaque = array.shape[2:] in ((2,), (4,)) and array[..., -1].min() == 255
    return array[..., :-1] if opaque else array


def _quantise(array: Array, name: str, data_range: float | None) -> Array:
    low, high = float(array.min()), float(array.max())
    if not np.isfinite([low, high]).all():
        raise not_finite(name)
    scale = 255 / (1.0 if data_range is None else positive(data_range, "data_range"))
    fits = low * scale >= -0.5 and high * scale < 255.5
    seen = f"{name} is {array.dtype} with values from {low:g} to {high:g}"
    if data_range is None and array.dtype.kind == "f" and not fits and max(-low, high - 1) < 0.5:
        raise ValueError(f"{seen}; if it overshoots 0..1, clip it as saving would, or else give data_range")
    if data_range is None and not (fits and array.dtype.kind == "f"):
        raise ValueError(
            f"{seen}; give the value of white as data_range (--data-range). Only uint8, and floats within "
            "0..1, need none"
        )
    if not fits:
        raise ValueError(f"{seen}, outside 0 to data_range={data_range:g}; clip it or raise data_range")
    levels = np.empty(array.shape, np.uint8)

    def convert(start: int, stop: int) -> None:
        for top in range(start, stop, 32):
            rows = slice(top, min(top + 32, stop))
            scaled = np.multiply(array[rows], scale, dtype=np.float64)
            np.add(scaled, 0.5, out=levels[rows], casting="unsafe")

    parallel(convert, len(array), cost=array[0].size)
    return levels


def stack_levels(images: Sequence[tuple[str, ArrayLike]], colour: str, data_range: float | None) -> Array:
    """Return named images as (C, N, H, W) uint8, where C is 1 under the grey rule."""
    check_colour(colour)
    axes = 2 if colour == "grey" else 3
    for number, (name, image) in enumerate(images):
        levels = np.atleast_3d(to_levels(image, name, data_range))
        height, width, channels = levels.shape
        if number == 0:
            shape = levels.shape[:axes]
            stack = np.empty((1 if colour == "grey" else channels, len(images), height, width), np.uint8)
        if levels.shape[:axes] != shape:
            other = f"{images[0][0]} has {np.shape(images[0][1])}"
            raise ValueError(f"{name} has shape {np.shape(image)}, but {other}; they must match")
        if channels == len(stack):
            stack[:, number] = np.moveaxis(levels, 2, 0)
        elif channels == 3:
            rgb = np.require(levels, requirements=["C", "W"]).reshape(-1)
            parallel(to_grey, height * width, rgb, stack[0, number].reshape(-1), cost=0.3)
        else:
            raise ValueError(
                f"{name} has shape {np.shape(image)}, which is neither grey nor RGB; drop an alpha channel, "
                "put the channels last, or pass colour='channels' (--colour)"
            )
    return stack
