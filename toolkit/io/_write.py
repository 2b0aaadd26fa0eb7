"""Writing JPEG, PNG and TIFF, with as much of the bit depth and the metadata as each can hold."""

import contextlib
import io
import logging
import struct
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from mfif.io._metadata import Metadata, exif_block, pixels_per_inch
from mfif.io._output import atomic_write
from mfif.io._paths import StrPath
from mfif.io._plane import Array

_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF"}
_OVERSHOOT = 0.25  # Sharp resampling and pyramids ring a little past black and white.
_JPEG_SIDE, _JPEG_SEGMENT = 65500, 65533
_PNG_COLOURS = {1: 0, 2: 4, 3: 2, 4: 6}  # the colour type for each channel count
_PNG_UP = 2  # the filter that subtracts the row above

log = logging.getLogger("mfif.io")


def imwrite(path: StrPath, image: Any, metadata: Metadata | None = None, *, quality: int = 95) -> None:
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


def write_images(images: Iterable[tuple[StrPath, Any, Metadata | None]], *, quality: int = 95) -> None:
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
            draft = drafts.enter_context(atomic_write(path))
            if kind == "TIFF":
                from mfif.io._tiff_write import write_tiff

                write_tiff(draft, image, metadata, ome=Path(path).stem.lower().endswith(".ome"))
            elif kind == "PNG":
                draft.write_bytes(_png(to_levels(image, path), metadata))
            else:
                draft.write_bytes(_jpeg(_to_bytes(to_levels(image, path), path), metadata, quality))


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


def _to_bytes(image: Array, path: StrPath) -> Array:
    if image.dtype == np.uint8:
        return image
    # Cameras leave 8, 10 or 12 bits in a 16-bit file, which at full scale would round to a few dark levels.
    peak = image.max()
    white = next(level for level in (255, 1023, 4095, 65535) if peak <= level)
    if white < 65535:
        log.warning("The values reach only %s of 65535, so %s is white in %s.", peak, white, path)
    return (np.arange(white + 1) * (255 / white)).round().astype(np.uint8)[image]


def _png(image: Array, metadata: Metadata) -> bytes:
    """Encode through libdeflate. libpng takes twice as long, and Pillow has no 16-bit colour."""
    from imagecodecs import deflate_encode

    height, width, channels = image.shape
    rows = np.ascontiguousarray(image, image.dtype.newbyteorder(">")).reshape(height, -1).view(np.uint8)
    filtered: Any = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0] = _PNG_UP
    filtered[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    data = deflate_encode(filtered, level=1)
    chunks = [b"IHDR" + struct.pack(">IIBB3x", width, height, 8 * image.itemsize, _PNG_COLOURS[channels])]
    if metadata.icc:
        chunks.append(b"iCCP" + b"ICC profile\0\0" + zlib.compress(metadata.icc))
    if (dpi := pixels_per_inch(metadata)) and max(dpi) / 0.0254 < 2**31:
        chunks.append(b"pHYs" + struct.pack(">IIB", round(dpi[0] / 0.0254), round(dpi[1] / 0.0254), 1))
    if exif := exif_block(metadata):
        chunks.append(b"eXIf" + exif.removeprefix(b"Exif\0\0"))
    chunks += [b"IDAT" + data[start : start + 2**20] for start in range(0, len(data), 2**20)]
    framed = (
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in [*chunks, b"IEND"]
    )
    return b"".join([b"\x89PNG\r\n\x1a\n", *framed])


def _jpeg(image: Array, metadata: Metadata, quality: int) -> bytes:
    from PIL import Image, JpegImagePlugin  # noqa: F401  (With its plugin loaded, Pillow looks for no others.)

    colours = image[..., :3] if image.shape[2] > 2 else image[..., 0]
    exif = exif_block(metadata)
    if len(exif) > _JPEG_SEGMENT:
        log.warning("The EXIF tags are too long for a JPEG, and are left out.")
        exif = exif_block(Metadata(software=metadata.software))
    dpi = pixels_per_inch(metadata)
    options = {"dpi": dpi} if dpi and max(dpi) < 65535 else {}
    buffer = io.BytesIO()
    Image.fromarray(colours).save(
        buffer, "JPEG", quality=quality, subsampling=0, icc_profile=metadata.icc, exif=exif, **options
    )
    return buffer.getvalue()
