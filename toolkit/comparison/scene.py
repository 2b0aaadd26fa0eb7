"""One scene of a data set, and its images in memory."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mfif import io
from mfif.kernels.runtime.arrays import Array

Named = tuple[str, Array]
Image = ArrayLike | io.StrPath
"""Pixels, or the file that holds them."""


class Scene(NamedTuple):
    """Registered frames of one subject, as arrays or paths."""

    name: str
    sources: Sequence[Image] | io.StrPath
    truth: Image | None = None
    """The image that is sharp everywhere, if there is one."""


def load(image: Image, name: str) -> Named:
    """Return an array or a file's pixels, with what messages call it: `name`, or else the path."""
    if isinstance(image, str | os.PathLike):
        return os.fspath(image), io.read_image(image, alpha=False)[0]
    return name, np.asarray(image)


def load_sources(sources: Sequence[Image] | io.StrPath) -> list[Named]:
    """Load frames from arrays or files, or from the one folder or multi-page file that holds them all."""
    images = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    if len(images) == 1 and isinstance(images[0], str | os.PathLike):
        stack = io.open_stack(images[0])
        return list(zip(stack.names, stack, strict=True))
    return [load(source, f"source {number}") for number, source in enumerate(images)]


def without_border(image: Array, border: int) -> Array:
    """Return an image less `border` pixels on every side."""
    height, width = image.shape[:2]
    if 2 * border >= min(height, width):
        raise ValueError(
            f"a border of {border} leaves nothing of {width}×{height} pixels; pass a smaller one"
        )
    return image[border : height - border, border : width - border]
