"""Writing JPEG, PNG and TIFF, with as much of the bit depth and the metadata as each can hold."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mfif.io._metadata import Metadata
from mfif.io._output import atomic_write
from mfif.io._paths import StrPath
from mfif.io._plane import Array

_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF"}
_OVERSHOOT = 0.25  # Sharp resampling and pyramids ring a little past black and white.
_JPEG_SIDE = 65500

log = logging.getLogger("mfif.io")


def imwrite(path: StrPath, image: ArrayLike, metadata: Metadata | None = None, *, quality: int = 95) -> None:
    """Write an image, whole or not at all, in the format that its name says.

    Parameters
    ----------
    path : str or path
        A name that ends in .tif, .ome.tif, .png or .jpg. An existing file is replaced.
    image : (H, W) or (H, W, C) array
        TIFF holds any type and channel count. PNG holds 8 and 16 bits and JPEG 8; both take floats in 0..1.
    metadata : Metadata, optional
        From `read_image` or `Stack.metadata`.
    quality : int
        JPEG quality, from 1 to 100.

    Examples
    --------
    >>> import mfif, numpy as np, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     mfif.io.imwrite(f"{folder}/ramp.png", np.arange(4000, dtype=np.uint16).reshape(40, 100))
    ...     int(mfif.io.imread(f"{folder}/ramp.png").max())
    3999
    """
    write_images([(path, image, metadata)], quality=quality)


def write_images(images: Iterable[tuple[StrPath, ArrayLike, Metadata | None]], *, quality: int = 95) -> None:
    """Write several (path, image, metadata) like `imwrite`. None appears until all are complete."""
    if quality not in range(1, 101):
        raise ValueError(f"quality is {quality!r}; pass a whole number from 1 to 100")
    with contextlib.ExitStack() as drafts:
        for path, given, metadata in images:
            image, metadata = np.asarray(given), metadata or Metadata()
            kind = check_format(path, image.shape, metadata)
            if image.dtype.kind not in "buif":
                raise TypeError(f"cannot write {path}: the image has dtype {image.dtype}; pass real numbers")
            image = np.atleast_3d(image).astype(image.dtype.newbyteorder("="), copy=False)
            if image.dtype.kind == "b":
                image = image * np.uint8(255)
            image, metadata = _with_declared_bits(image, metadata)
            draft = drafts.enter_context(atomic_write(path))
            if kind == "TIFF":
                from mfif.io._tiff_write import write_tiff

                write_tiff(draft, image, metadata, ome=Path(path).stem.lower().endswith(".ome"))
            elif kind == "PNG":
                _write_png(draft, to_levels(image, path), metadata)
            else:
                _write_jpeg(draft, to_levels(image, path), metadata, quality, path)


def check_format(path: StrPath, shape: tuple[int, ...] = (1, 1), metadata: Metadata | None = None) -> str:
    """Return "JPEG", "PNG" or "TIFF" for a name, or raise if that format cannot hold an image of `shape`."""
    kind = _FORMATS.get(Path(path).suffix.lower())
    if kind is None:
        raise ValueError(f"cannot write {path}: end the name in .tif, .png or .jpg")
    if len(shape) not in (2, 3) or 0 in shape:
        raise ValueError(f"cannot write {path}: the image has shape {shape}; pass (H, W) or (H, W, C)")
    channels = (*shape, 1)[2]
    with_alpha = (kind == "PNG" and not (metadata and metadata.channels)) or (metadata and metadata.alpha)
    if kind != "TIFF" and channels not in ((1, 2, 3, 4) if with_alpha else (1, 3)):
        raise ValueError(f"cannot write {path}: {kind} does not hold {channels} channels; write a .tif")
    if kind == "JPEG" and max(shape[:2]) > _JPEG_SIDE:
        raise ValueError(f"cannot write {path}: JPEG holds {_JPEG_SIDE} pixels a side; write a .tif")
    return kind


def to_levels(image: Array, path: StrPath) -> Array:
    """Return an image as uint8 or uint16, or raise if its values do not fit."""
    if image.dtype in (np.uint8, np.uint16):
        return image
    low, high = image.min(), image.max()
    if image.dtype.kind == "f" and low >= -_OVERSHOOT and high <= 1 + _OVERSHOOT:
        return np.rint(image.astype(np.float32).clip(0, 1) * 65535).astype(np.uint16)
    if image.dtype.kind != "f" and low >= 0 and high <= 65535:
        return image.astype(np.uint16)
    held = "floats from 0 to 1" if image.dtype.kind == "f" else "integers from 0 to 65535"
    raise ValueError(
        f"cannot write {path}: it holds {held}, but these span {low:g} to {high:g}; write a .tif"
    )


def _with_declared_bits(image: Array, metadata: Metadata) -> tuple[Array, Metadata]:
    """Clip the ringing of 12-bit values, or forget that they had 12 bits if they have since been rescaled."""
    if not metadata.bits:
        return image, metadata
    white = 2**metadata.bits - 1
    if image.dtype == np.uint16 and image.max() <= white * (1 + _OVERSHOOT):
        return np.minimum(image, white), metadata
    return image, dataclasses.replace(metadata, bits=None)


def rescaled(image: Array, white: int, dtype: type[np.uint8 | np.uint16]) -> Array:
    """Return unsigned values scaled so that `white` becomes the largest value of `dtype`."""
    levels = np.arange(white + 1) * (np.iinfo(dtype).max / white)
    return levels.round().astype(dtype)[np.minimum(image, white)]


def _write_png(draft: Path, image: Array, metadata: Metadata) -> None:
    from mfif.io._png import encode

    # PNG has no 12 bits. Grey values may be measurements, so only colours are stretched.
    if metadata.bits and image.shape[2] > 2:
        image = rescaled(image, 2**metadata.bits - 1, np.uint16)
    draft.write_bytes(encode(image, metadata))


def _write_jpeg(draft: Path, image: Array, metadata: Metadata, quality: int, path: StrPath) -> None:
    from mfif.io._jpeg import encode

    if image.dtype != np.uint8:
        image = rescaled(image, _white(image, metadata, path), np.uint8)
    draft.write_bytes(encode(image, metadata, quality))


def _white(image: Array, metadata: Metadata, path: StrPath) -> int:
    """Return the value that is white in uint16 data."""
    if metadata.bits or metadata.icc:
        return 2 ** (metadata.bits or 16) - 1
    # Cameras leave 8, 10 or 12 bits in a 16-bit file, which at full scale would round to a few dark levels.
    peak = image.max()
    white = next(level for level in (255, 1023, 4095, 65535) if peak <= level)
    if white < 65535:
        log.warning("The values reach only %s of 65535, so %s is white in %s.", peak, white, path)
    return white
