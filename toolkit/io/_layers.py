"""A TIFF with Photoshop's layers, which Affinity Photo and Krita open too. psdtags encodes them."""

import dataclasses
import os
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import psdtags
import tifffile
from psdtags import PsdChannel, PsdChannelId, PsdCompressionType, PsdFormat, PsdKey

from mfif.io._metadata import Metadata, pixels_per_inch
from mfif.io._paths import StrPath
from mfif.io._plane import Array
from mfif.io._tiff_write import write_tiff

_IMAGE_SOURCE_DATA, _UNDEFINED = 37724, 7
_FORMAT = PsdFormat.BE32BIT
_MASK_COLOUR = psdtags.PsdUserMask(psdtags.PsdColorSpaceType.RGB, (65535, 0, 0, 0), 50)  # Photoshop's default
_MAX_BYTES = 4_000_000_000  # TIFF's offsets have 32 bits. This leaves room for transparency and tags.
_MAX_SIDE, _MAX_LAYERS = 30000, 8000  # Photoshop's


class Layer(NamedTuple):
    """One layer's pixels."""

    pixels: Array
    """(H, W) or (H, W, 3), of the image's dtype."""
    valid: Array | None = None
    """An (H, W) mask, outside of which the layer is transparent."""


def check_layers(path: StrPath, count: int, shape: tuple[int, ...], dtype: np.dtype) -> None:
    """Raise unless `count` layers of an image's shape and dtype can be written to `path`."""
    remedy = "mfif align writes the aligned frames as files of their own"
    if Path(path).suffix.lower() not in (".tif", ".tiff"):
        raise ValueError(f"cannot write layers to {path}; end the name in .tif")
    if shape[2:] not in ((), (1,), (3,)) or dtype not in (np.uint8, np.uint16):
        raise ValueError(f"cannot write {path}: layers hold grey or RGB of 8 or 16 bits; {remedy}")
    if max(shape[:2]) > _MAX_SIDE:
        raise ValueError(f"cannot write {path}: layers hold {_MAX_SIDE:,} pixels a side; {remedy}")
    most = min(_MAX_BYTES // (int(np.prod(shape)) * dtype.itemsize) - 1, _MAX_LAYERS)
    if count > most:
        raise ValueError(
            f"cannot write {path}: a TIFF of 4 GB holds {max(most - 1, 0)} such frames beside the result, "
            f"but there are {count - 1}; pick fewer with --frames, or else {remedy}"
        )


def write_layers(
    path: StrPath, image: Array, metadata: Metadata, names: list[str], layers: Iterable[Layer]
) -> None:
    """Write a layered TIFF, with one layer in memory at a time.

    Parameters
    ----------
    path : path
        A name that ends in .tif. It is written in place; see `atomic_write`.
    image : (H, W) or (H, W, 3) array of uint8 or uint16
        What a program without layers shows.
    metadata : Metadata
    names : list of str
        The layers' names, from the bottom up.
    layers : iterable of Layer
        One for each name, of the image's shape and dtype.

    Examples
    --------
    >>> import mfif, skimage.data, tempfile
    >>> from mfif.io import Layer, Metadata
    >>> image = skimage.data.camera()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     layers = Layer(255 - image), Layer(image)
    ...     mfif.io.write_layers(f"{folder}/a.tif", image, Metadata(), ["Negative", "Positive"], layers)
    """
    path = Path(path)
    check_layers(path, len(names), image.shape, image.dtype)
    placeholder = (_IMAGE_SOURCE_DATA, _UNDEFINED, 8, bytes(8), True)
    plain = dataclasses.replace(
        metadata, pixel_size=None, channels=(), bits=None, dpi=pixels_per_inch(metadata)
    )
    write_tiff(path, np.atleast_3d(image), plain, False, byteorder=">", more_tags=[placeholder])
    with tifffile.TiffFile(path) as tiff:
        entry = tiff.pages.first.tags[_IMAGE_SOURCE_DATA].offset
    streamed = _StreamedLayers(names, layers, image)
    with path.open("r+b") as file:
        file.write(bytes(-file.seek(0, os.SEEK_END) % 4))
        start = file.tell()
        size = psdtags.TiffImageSourceData(_FORMAT, streamed, _MASK_COLOUR).write(file)
        # tifffile takes a tag's value only as bytes in memory, which would be several times 4 GB.
        file.seek(entry)
        file.write(struct.pack(">HHII", _IMAGE_SOURCE_DATA, _UNDEFINED, size, start))


class _StreamedLayers(psdtags.PsdLayers):
    """Layers that are made while they are written. The base class would hold them all, twice."""

    def __init__(self, names: list[str], layers: Iterable[Layer], image: Array) -> None:
        super().__init__(PsdKey.LAYER if image.dtype == np.uint8 else PsdKey.LAYER_16)
        self.names, self.source, self.image = names, layers, image

    def write(self, fh: BinaryIO, psdformat: PsdFormat, /, **options: object) -> int:
        start, shape = fh.tell(), np.atleast_3d(self.image).shape
        # All records come before all pixels. Their length depends only on the names, so leave room.
        records = [_encoded(name, Layer(self.image[:1, :1]))[0] for name in self.names]
        fh.seek(2 + sum(map(len, records)), os.SEEK_CUR)
        for number, (name, layer) in enumerate(zip(self.names, self.source, strict=True)):
            if np.atleast_3d(layer.pixels).shape != shape or layer.pixels.dtype != self.image.dtype:
                raise ValueError(f"layer {name!r} differs from the image in shape or dtype; they must match")
            records[number], pixels = _encoded(name, layer)
            fh.write(pixels)
        fh.write(bytes((fh.tell() - start) % 2))
        end = fh.tell()
        fh.seek(start)
        fh.write(psdformat.pack("h", len(records)) + b"".join(records))
        return fh.seek(end) - start


def _encoded(name: str, layer: Layer) -> tuple[bytes, bytes]:
    """Return a layer's record and its data. Compressing a photograph would take longer than fusing it."""
    pixels = np.atleast_3d(layer.pixels)
    height, width, count = pixels.shape
    opacity = np.full((height, width), np.iinfo(pixels.dtype).max, pixels.dtype)
    if layer.valid is not None:
        opacity *= layer.valid
    channels = [PsdChannel(PsdChannelId.TRANSPARENCY_MASK, PsdCompressionType.RLE, opacity)]
    channels += [PsdChannel(PsdChannelId(c), PsdCompressionType.RAW, pixels[..., c]) for c in range(count)]
    # psdtags' own string is not padded to four bytes as Photoshop's is, which derails other readers.
    text = name.encode("utf-16-be", "replace")
    unicode = struct.pack(">I", len(text) // 2) + text + bytes(len(text) % 4)
    return psdtags.PsdLayer(
        name.encode("macroman", "replace").decode("macroman"),
        channels,
        psdtags.PsdRectangle(0, 0, height, width),
        flags=psdtags.PsdLayerFlag.PHOTOSHOP5,
        info=[psdtags.PsdUnknown(PsdKey.UNICODE_LAYER_NAME, _FORMAT, unicode)],
    ).tobytes(_FORMAT)
