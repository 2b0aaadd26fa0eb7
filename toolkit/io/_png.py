"""PNG. libpng decodes and encodes, since Pillow has no 16-bit colour; Pillow reads the chunks of text."""

import dataclasses
import functools
import io
import struct
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mfif.io._exif import IPTC_RESOURCE, PREFIX, exif_block
from mfif.io._metadata import Metadata, pixels_per_inch
from mfif.io._plane import Array, Plane, Unsupported
from mfif.io._profiles import SRGB_CHROMATICITIES, coded_profile, make_profile
from mfif.io._xmp import portable_xmp

Chunk = tuple[bytes, bytes]
"""A chunk's type and its data."""

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER_END = 33  # the signature and IHDR
_FOR_PILLOW = (b"IHDR", b"PLTE", b"tRNS", b"pHYs", b"eXIf", b"tEXt", b"zTXt", b"iTXt")
_COLOUR = (b"cICP", b"sRGB", b"gAMA", b"cHRM")
_MAX_PROFILE = 64 * 2**20  # bytes; the largest printers' profiles have a tenth of that
_SRGB_GAMMA = 0.45455  # what the standard tells writers to store for sRGB
_ROUNDING = 0.002  # Writers round gamma and chromaticities differently.
_INCH = 0.0254  # metres


def planes(path: Path) -> list[Plane]:
    """Describe the image of a PNG file."""
    from mfif.io._pictures import open_picture, picture_plane

    chunks = _read_chunks(path, _FOR_PILLOW)
    header = open_picture(_without_pixels(chunks), "Png")
    bits, colour_type = dict(chunks)[b"IHDR"][8:10]
    decode, describe = functools.partial(_decode, path), functools.partial(_describe, path)
    return [
        picture_plane(
            path, header, np.uint16 if bits == 16 else np.uint8, decode, describe, not colour_type & 2
        )
    ]


def _read_chunks(path: Path, wanted: Iterable[bytes]) -> list[Chunk]:
    """Return chunks from before and after the pixels. Pillow reaches the latter only by decoding those."""
    chunks = []
    with path.open("rb") as file:
        file.seek(len(_SIGNATURE))
        while len(head := file.read(8)) == 8 and (kind := head[4:]) != b"IEND":
            length = int.from_bytes(head[:4])
            if kind not in wanted:
                file.seek(length + 4, io.SEEK_CUR)
                continue
            chunks.append((kind, file.read(min(length, path.stat().st_size))))
            if _framed(chunks[-1])[-4:] != file.read(4):
                raise ValueError(f"its {kind.decode()} chunk has a wrong checksum")
    return chunks


def _framed(chunk: Chunk) -> bytes:
    kind, data = chunk
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def _without_pixels(chunks: list[Chunk]) -> io.BytesIO:
    kept = [chunk for chunk in chunks if chunk[0] in _FOR_PILLOW]
    return io.BytesIO(_SIGNATURE + b"".join(map(_framed, [*kept, (b"IDAT", b"")])))


def _describe(path: Path) -> Metadata:
    from mfif.io._pictures import open_picture, picture_metadata

    chunks = _read_chunks(path, (*_FOR_PILLOW, *_COLOUR, b"iCCP"))
    header = open_picture(_without_pixels(chunks), "Png")
    header.info.setdefault("exif", _raw_profile(header.info.get("Raw profile type exif", "")))
    metadata = picture_metadata(header)
    iptc = _raw_profile(header.info.get("Raw profile type iptc", ""))
    if iptc.startswith(b"8BIM" + IPTC_RESOURCE.to_bytes(2)):  # ExifTool wraps it as Photoshop does.
        iptc = iptc[12 : 12 + int.from_bytes(iptc[8:12])]
    found = dict(chunks)
    return dataclasses.replace(
        metadata,
        icc=_profile(found, metadata.icc),
        iptc=iptc or None,
        png_colour={kind.decode(): found[kind] for kind in _COLOUR if kind in found},
    )


def _raw_profile(text: str) -> bytes:
    """Return metadata from ImageMagick's text: an empty line, a name, a length, and hexadecimal digits."""
    return bytes.fromhex("".join(text.split("\n")[3:]))


def _profile(chunks: dict[bytes, bytes], from_exif: bytes | None) -> bytes | None:
    """Return the profile that the colour chunks stand for, in the standard's order of precedence."""
    grey = not chunks[b"IHDR"][9] & 2
    if b"cICP" in chunks:
        primaries, transfer, _, full_range = chunks[b"cICP"]
        return coded_profile(primaries, transfer, bool(full_range), grey)
    if b"iCCP" in chunks:  # Pillow refuses one of over 1 MB.
        inflater = zlib.decompressobj()
        profile = inflater.decompress(chunks[b"iCCP"].partition(b"\0")[2][1:], _MAX_PROFILE)
        if inflater.unconsumed_tail:
            raise Unsupported(f"its colour profile is larger than {_MAX_PROFILE // 2**20} MB; remove it")
        return profile
    if b"sRGB" in chunks:
        return None
    gamma = int.from_bytes(chunks.get(b"gAMA", b"")) / 1e5 or _SRGB_GAMMA
    points = np.frombuffer(chunks.get(b"cHRM", b""), ">u4") / 1e5
    chromaticities = tuple(points) if points.size == 8 and points[1::2].all() else SRGB_CHROMATICITIES
    if np.allclose((gamma, *chromaticities), (_SRGB_GAMMA, *SRGB_CHROMATICITIES), rtol=0, atol=_ROUNDING):
        return from_exif
    return make_profile("PNG's gAMA", chromaticities, gamma=1 / gamma, grey=grey)


def _decode(path: Path) -> Array:
    from imagecodecs import png_decode

    return png_decode(path.read_bytes())


def encode(image: Array, metadata: Metadata) -> bytes:
    """Return (H, W, C) uint8 or uint16 values as a PNG file."""
    from imagecodecs import PNG, png_encode

    values = image.ravel().reshape(image.shape)  # imagecodecs checks the strides even of an axis of length 1.
    # The fastest settings that still compress a photograph
    data = png_encode(values, 1, strategy=PNG.STRATEGY.RLE, filter=PNG.FILTER.UP)
    whole = memoryview(data)
    return b"".join([whole[:_HEADER_END], *map(_framed, _metadata_chunks(metadata)), whole[_HEADER_END:]])


def _metadata_chunks(metadata: Metadata) -> list[Chunk]:
    colour = {kind.encode(): data for kind, data in metadata.png_colour.items()}
    if metadata.icc:
        colour.pop(b"sRGB", None)  # The standard allows only one of the two.
        colour[b"iCCP"] = b"ICC profile\0\0" + zlib.compress(metadata.icc)
    chunks = list(colour.items())
    if (dpi := pixels_per_inch(metadata)) and max(dpi) / _INCH < 2**31:
        chunks.append((b"pHYs", struct.pack(">IIB", round(dpi[0] / _INCH), round(dpi[1] / _INCH), 1)))
    if exif := exif_block(metadata):
        chunks.append((b"eXIf", exif.removeprefix(PREFIX)))
    if xmp := portable_xmp(metadata.xmp):
        chunks.append((b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + xmp))
    if iptc := metadata.iptc:
        chunks.append((b"tEXt", f"Raw profile type iptc\0\niptc\n{len(iptc):8}\n{iptc.hex()}\n".encode()))
    return chunks
