"""Reading: a file's header, the pixel limit, and `imread`."""

import math
from pathlib import Path

import numpy as np

from mfif.io._metadata import Metadata
from mfif.io._paths import StrPath
from mfif.io._plane import Array, Plane, Unsupported, reading
from mfif.io._readers import find_reader

MAX_PIXELS = 500_000_000
"""The default limit on the pixels of one frame."""


def imread(path: StrPath, *, alpha: bool = True, max_pixels: int = MAX_PIXELS) -> Array:
    """Read an image, upright and at its full bit depth.

    Parameters
    ----------
    path : str or path
        A JPEG, PNG, TIFF, BMP, WebP, HEIC or camera raw file. Palettes and CMYK become RGB.
    alpha : bool
        Whether to keep the file's transparency, as a last channel.
    max_pixels : int
        A larger image is refused from its header.

    Returns
    -------
    (H, W) or (H, W, C) array of uint8, uint16, float32 or float64
        A TIFF that holds a stack gives (N, H, W) or (N, H, W, C); `open_stack` reads it a frame at a time.

    Examples
    --------
    >>> import mfif, skimage.data
    >>> mfif.io.imread(f"{skimage.data.__path__[0]}/astronaut.png").shape
    (512, 512, 3)
    """
    planes = read_header(Path(path), max_pixels)
    if len(planes) == 1:
        return planes[0].read(alpha)
    if len({(plane.stack, plane.shape(alpha), plane.dtype) for plane in planes}) > 1:
        raise ValueError(f"{path} holds several stacks or kinds of image; read it with mfif.io.open_stacks")
    frames = np.empty((len(planes), *planes[0].shape(alpha)), planes[0].dtype)
    for frame, plane in zip(frames, planes, strict=True):
        frame[...] = plane.read(alpha)
    return frames


def read_image(path: StrPath, *, alpha: bool = True, max_pixels: int = MAX_PIXELS) -> tuple[Array, Metadata]:
    """Read like `imread`, but also return the metadata for `imwrite`, and refuse a file of several frames."""
    first, *others = read_header(Path(path), max_pixels)
    if others:
        raise ValueError(f"{path} holds {len(others) + 1} frames; pass a file with one image")
    return first.read(alpha), first.metadata()


def read_header(path: Path, max_pixels: int, focus_axis: str | None = None) -> list[Plane]:
    """Describe the frames of a file without decoding them."""
    with reading(path):
        planes = find_reader(path).planes(path, focus_axis)
        for plane in planes:
            height, width, channels = plane.stored_shape
            if not height * width * channels:
                raise ValueError("its size is given as 0")
            if math.prod((height, width, max(channels / 4, 1))) > max_pixels:
                raise Unsupported(
                    f"it has {width} × {height} pixels in {channels} channel(s), over the limit of "
                    f"{max_pixels:,} pixels; raise max_pixels (--max-pixels) if that size is right"
                )
    return planes
