"""JPEG. Pillow reads the header and writes; imagecodecs decodes, without Pillow's two copies."""

import dataclasses
import functools
import io
import logging
import struct
from pathlib import Path

import numpy as np
from PIL import Image, JpegImagePlugin  # noqa: F401  (With its plugin loaded, Pillow looks for no others.)

from mfif.io._exif import IPTC_RESOURCE, exif_block
from mfif.io._metadata import Metadata, pixels_per_inch
from mfif.io._pictures import decode_picture, open_picture, picture_metadata, picture_plane
from mfif.io._plane import Array, Plane
from mfif.io._xmp import portable_xmp

_START_OF_FRAME = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_START_OF_SCAN, _END_OF_IMAGE = 0xDA, b"\xff\xd9"
_SEGMENT = 65500  # bytes that one segment holds beside its label

log = logging.getLogger("mfif.io")


def planes(path: Path) -> list[Plane]:
    """Describe the image of a JPEG file."""
    header, bits, scan = _header(path)
    decode = functools.partial(_decode, path, scan, header.mode == "CMYK", bits)
    dtype = np.uint8 if bits <= 8 else np.uint16
    return [picture_plane(path, header, dtype, decode, functools.partial(_describe, path))]


def _header(path: Path) -> tuple[Image.Image, int, int]:
    """Return the header, the bits of a sample and the offset of the coded data.

    Pillow refuses all but 8 bits, so it is given a copy of the header that claims those.
    """
    segments, bits = bytearray(), 8
    with path.open("rb") as file:
        previous = file.read(1)
        while code := file.read(1):
            if previous == b"\xff" and code not in b"\0\xff":  # Decoders skip padding between segments.
                segments += previous + code
                if code[0] not in range(0xD0, 0xDA):  # These have no length.
                    length = file.read(2)
                    body = file.read(max(int.from_bytes(length) - 2, 0))
                    if code[0] in _START_OF_FRAME:
                        bits, body = body[0], b"\x08" + body[1:]
                    segments += length + body
                if code[0] == _START_OF_SCAN:
                    return open_picture(io.BytesIO(segments), "Jpeg"), bits, file.tell()
            previous = code
    raise EOFError("the JPEG data is truncated")


def _describe(path: Path) -> Metadata:
    header, bits, _ = _header(path)
    return dataclasses.replace(picture_metadata(header), bits=bits if 8 < bits < 16 else None)


def _decode(path: Path, scan: int, cmyk: bool, bits: int) -> Array:
    from imagecodecs import jpeg8_decode

    data = path.read_bytes()
    if (end := data.rfind(_END_OF_IMAGE, scan)) < 0:
        raise EOFError("the JPEG data is truncated")
    if cmyk:
        return decode_picture(path, "Jpeg")
    pixels = jpeg8_decode(data)
    # Where a file recovered from a card lacks a block, libjpeg silently ends in mid-grey, and fusion would
    # take that edge for detail. An image that truly ends in grey does not change when more data follows.
    ends_grey = (pixels[-1, -1] == 2 ** (bits - 1)).all()
    if ends_grey and (pixels != jpeg8_decode(data[:end] + bytes(999) + data[end:])).any():
        raise EOFError("part of the JPEG data is missing")
    return pixels


def encode(image: Array, metadata: Metadata, quality: int) -> bytes:
    """Return (H, W, C) uint8 values as a JPEG file, without their alpha."""
    exif = _fitting(exif_block(metadata), "EXIF") or exif_block(Metadata(software=metadata.software))
    dpi = pixels_per_inch(metadata)
    buffer = io.BytesIO()
    Image.fromarray(image[..., :3] if image.shape[2] > 2 else image[..., 0]).save(
        buffer,
        "JPEG",
        quality=quality,
        subsampling=0,
        dpi=dpi if dpi and max(dpi) < 65535 else (0, 0),
        icc_profile=metadata.icc,
        exif=exif,
        xmp=_fitting(portable_xmp(metadata.xmp), "XMP"),
        extra=_iptc_segment(_fitting(metadata.iptc or b"", "IPTC")),
    )
    return buffer.getvalue()


def _fitting(block: bytes, name: str) -> bytes:
    if len(block) > _SEGMENT:
        log.warning("The %s metadata is too long for a JPEG, and is left out; a .tif holds it.", name)
        return b""
    return block


def _iptc_segment(iptc: bytes) -> bytes:
    if not iptc:
        return b""
    body = (
        b"Photoshop 3.0\x008BIM"
        + struct.pack(">HHI", IPTC_RESOURCE, 0, len(iptc))
        + iptc
        + bytes(len(iptc) % 2)
    )
    return b"\xff\xed" + struct.pack(">H", len(body) + 2) + body
