"""Camera raw files, developed by LibRaw with no adjustment that depends on a frame's content."""

import contextlib
import dataclasses
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mfif.io import _exif
from mfif.io._metadata import Metadata, Tags
from mfif.io._plane import Array, Plane, Unsupported, reading
from mfif.io._profiles import named_profile
from mfif.io._xmp import sidecar_xmp

if TYPE_CHECKING:
    from rawpy import ImageSizes, RawPy

_SRGB_CURVE = (2.4, 12.92)
# rawpy's name for each colour space, and the power and the slope near black of its profile's curve
_COLOUR_SPACES = {
    "srgb": ("sRGB", _SRGB_CURVE),
    "display-p3": ("P3D65", _SRGB_CURVE),
    "adobe-rgb": ("Adobe", (563 / 256, 0)),
    "prophoto": ("ProPhoto", (1.8, 0)),
}
COLOUR_SPACES = tuple(_COLOUR_SPACES)
"""Those into which raw files can be developed."""

_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # EXIF's number for each of LibRaw's `flip` codes
_HEAD = 2**19  # bytes within which CR3, RAF and RW2 files have their tags
_EXIF_SRGB, _EXIF_UNCALIBRATED = 1, 0xFFFF


@dataclasses.dataclass(frozen=True)
class _Development:
    """A raw file, and how to develop it."""

    path: Path
    grey: bool
    colour_space: str = "srgb"
    balance: tuple[float, ...] = ()

    def __call__(self) -> Array:
        name, curve = _COLOUR_SPACES[self.colour_space]
        with _open(self.path) as raw:
            import rawpy

            balance = list(self.balance or raw.camera_whitebalance)
            size, window = _geometry(raw.sizes)
            pixels = raw.postprocess(
                user_wb=balance if balance[0] > 0 else None,
                user_flip=0,
                no_auto_bright=True,
                adjust_maximum_thr=0.0,  # Otherwise a glint would set the white level of its frame.
                output_color=rawpy.ColorSpace[name],
                gamma=curve,
                output_bps=16,
            )
        if pixels.shape[:2] != size:
            raise Unsupported("its sensor's pixels lie on a diagonal grid; develop it to TIFF first")
        return pixels[window]

    def describe(self) -> Metadata:
        found = _tags(self.path)
        shot = _exif.exif_group(found) or _summary(self.path)
        space = _EXIF_SRGB if self.colour_space == "srgb" else _EXIF_UNCALIBRATED
        return dataclasses.replace(
            found,
            icc=None if self.grey else named_profile(self.colour_space),
            exif={**found.exif, _exif.EXIF_IFD: {**shot, _exif.COLOUR_SPACE: space}},
            xmp=sidecar_xmp(self.path) or found.xmp,
        )


def planes(path: Path) -> list[Plane]:
    """Describe the one image of a raw file."""
    with _open(path) as raw:
        sizes, development = raw.sizes, _Development(path, raw.num_colors == 1)
    rows, columns = _geometry(sizes)[1]
    shape = (rows.stop - rows.start, columns.stop - columns.start, 1 if development.grey else 3)
    orientation = _ORIENTATIONS[sizes.flip & 7]
    return [Plane(path, shape, np.dtype(np.uint16), development, development.describe, False, orientation)]


def balanced_like(model: Plane, planes: Sequence[Plane]) -> list[Plane]:
    """Return `planes`, to be developed with the white balance that the camera chose for `model`."""
    with reading(model.name), _open(model.path) as raw:
        balance = tuple(raw.camera_whitebalance)
    return [
        _developed(plane, dataclasses.replace(plane.decode, balance=balance))
        if isinstance(plane.decode, _Development)
        else plane
        for plane in planes
    ]


def in_colour_space(plane: Plane, colour_space: str) -> Plane:
    """Return a raw file's plane, to be developed into one of the `COLOUR_SPACES`."""
    if colour_space not in COLOUR_SPACES:
        raise ValueError(f"colour_space is {colour_space!r}; pass one of {', '.join(COLOUR_SPACES)}")
    if not isinstance(plane.decode, _Development):
        raise ValueError(
            f"{plane.name} is not a raw file, so it keeps its own colour space; leave --colour-space out, "
            'or pick the raw files with a pattern such as "*.CR3"'
        )
    if plane.decode.grey:
        return plane
    return _developed(plane, dataclasses.replace(plane.decode, colour_space=colour_space))


def _developed(plane: Plane, development: _Development) -> Plane:
    return dataclasses.replace(plane, decode=development, describe=development.describe)


@contextlib.contextmanager
def _open(path: Path) -> Iterator["RawPy"]:
    try:
        import rawpy
    except ImportError as error:
        raise ImportError("camera raw files need rawpy; install mfif with its raw extra") from error
    try:
        with rawpy.imread(str(path)) as raw:
            yield raw
    except rawpy.LibRawFileUnsupportedError as error:
        raise Unsupported("LibRaw does not know its format; upgrade rawpy, or convert it to DNG") from error
    except rawpy.LibRawIOError as error:
        raise EOFError("its data is truncated") from error


def _geometry(sizes: "ImageSizes") -> tuple[tuple[int, ...], tuple[slice, ...]]:
    """Return the size of LibRaw's result, whose pixels it has made square, and the file's crop within it."""
    axes = (
        (sizes.height, sizes.crop_top_margin - sizes.top_margin, sizes.crop_height, 1 / sizes.pixel_aspect),
        (sizes.width, sizes.crop_left_margin - sizes.left_margin, sizes.crop_width, sizes.pixel_aspect),
    )
    size, window = [], []
    for length, start, kept, aspect in axes:
        if not (kept and 0 <= start <= length - kept):  # The file names no crop.
            start, kept = 0, length
        first, last, whole = (int(x * max(aspect, 1) + 0.5) for x in (start, start + kept, length))
        size.append(whole)
        window.append(slice(first, last))
    return tuple(size), tuple(window)


def _tags(path: Path) -> Metadata:
    """Return the tags, from wherever the maker keeps a TIFF's directories."""
    with path.open("rb") as file:
        start = file.read(12)
        if not start.startswith((b"FUJIFILM", b"IIU")) and start[4:] != b"ftypcrx ":
            return _exif.read_tags(file)
        head = start + file.read(_HEAD)
        preview = head.partition(_exif.PREFIX)[2]  # RAF and RW2 have all tags in a JPEG preview.
        if start[4:] == b"ftypcrx ":  # CR3 has a box for each directory.
            boxes = (io.BytesIO(head.partition(name)[2]) for name in (b"CMT1", b"CMT2", b"CMT4"))
            groups = None, _exif.EXIF_IFD, _exif.GPS_IFD
            directories = (_exif.read_directory(b, group=g) for b, g in zip(boxes, groups, strict=True))
            found = Metadata(exif=_exif.portable(*directories))
        else:
            found = _exif.block_tags(preview) if preview else _exif.read_tags(file)
    packet = re.search(rb"<x:xmpmeta.*?</x:xmpmeta>", head, re.DOTALL)
    return dataclasses.replace(found, xmp=packet[0] if packet else None)


def _summary(path: Path) -> Tags:
    """Return the little that LibRaw tells of a shot, for the formats that have no EXIF."""
    with _open(path) as raw:
        shot, lens = raw.other, raw.lens.model
    taken = shot.timestamp.strftime("%Y:%m:%d %H:%M:%S") if shot.timestamp.year > 1970 else ""
    tags: dict[int, object] = {33434: shot.shutter_speed, 33437: shot.aperture, 34855: round(shot.iso_speed)}
    tags |= {37386: shot.focal_length, 42036: lens, _exif.DATE_TAKEN: taken}
    return {tag: value for tag, value in tags.items() if value}
