"""What the figures share: images of any range on the screen, in panels without axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from numpy.typing import ArrayLike

from mfif.comparison.text import printable
from mfif.core.arrays import as_image
from mfif.kernels.runtime.arrays import Array

PANEL = 2.6
"""The longer side of a panel, in inches."""


def displayable(images: Sequence[tuple[str, ArrayLike]], reference: int) -> list[Array]:
    """Check named images of one size, and bring them to uint8 in the scale of the first `reference` ones.

    Dim 16-bit data and floats beyond 0..1 are stretched, so that they can be seen.
    """
    arrays = [as_image(image, name, any_scale=True) for name, image in images]
    for (name, image), array in zip(images, arrays, strict=True):
        if array.shape[:2] != arrays[0].shape[:2]:
            other = f"{images[0][0]} has {np.shape(images[0][1])}"
            raise ValueError(f"{name} has shape {np.shape(image)}, but {other}; they must match")
    low = min(0.0, *(float(array.min()) for array in arrays[:reference]))
    high = max(1.0, *(float(array.max()) for array in arrays[:reference]))
    if arrays[0].dtype == np.uint8:
        high = 255.0

    def convert(array: Array) -> Array:
        in_unit = (
            array.dtype.kind == "f" and arrays[0].dtype.kind == "u" and array.max() < 2 < arrays[0].max()
        )
        scaled = (array.astype(np.float32) - low) * (255 if in_unit else 255 / (high - low))
        return np.clip(scaled + 0.5, 0, 255).astype(np.uint8)

    return [array if array.dtype == np.uint8 else convert(array) for array in arrays]


def new_figure(shape: Sequence[int], rows: float, columns: float, panel: float = PANEL) -> Figure:
    """Return a figure with room for that many panels of images of this shape, and their titles."""
    height, width = (panel * max(size / max(shape[:2]), 0.5) for size in shape[:2])
    return Figure((columns * width, rows * (height + 0.45)), layout="constrained")


def show(axes: Axes, picture: Array, title: str, **options: Any) -> AxesImage:
    """Draw a picture under a title that stays text."""
    axes.set_axis_off()
    axes.set_title(printable(title), fontsize=10, parse_math=False)
    return axes.imshow(picture, **options)
