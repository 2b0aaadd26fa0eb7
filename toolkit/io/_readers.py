"""The file formats that can be read. To add one, write its module and list it in `READERS`."""

import dataclasses
import importlib
import re
from collections.abc import Mapping
from pathlib import Path

from mfif.io._plane import Plane, Unsupported

_SIGNATURE_BYTES = 16


@dataclasses.dataclass(frozen=True)
class Reader:
    """A format, and the module that reads it.

    The module is imported at the first such file. Its function ``planes(path)`` returns a `Plane` for each
    frame, in order and without decoding any.
    """

    name: str
    module: str
    suffixes: str
    """Those by which its files are found in a folder, with spaces between them."""
    signature: bytes | None = None
    """A regular expression for a file's first bytes. Without one, the suffix decides."""
    has_axes: bool = False
    """Whether its files name their axes. ``planes`` then also takes `focus_axis`."""
    options: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """Further keyword arguments of ``planes``."""

    def matches(self, path: Path, start: bytes) -> bool:
        """Tell whether a file that begins with `start` is in this format."""
        if self.signature is None:
            return path.suffix.lower() in self.suffixes.split()
        return bool(re.match(self.signature, start, re.DOTALL))

    def planes(self, path: Path, focus_axis: str | None) -> list[Plane]:
        """Describe the frames of a file."""
        options = {**self.options, "focus_axis": focus_axis} if self.has_axes else self.options
        return importlib.import_module(f"mfif.io.{self.module}").planes(path, **options)


RAW = Reader(
    "camera raw",
    "_raw",
    ".3fr .arw .cr2 .cr3 .crw .dng .erf .iiq .mrw .nef .nrw .orf .pef .raf .rw2 .rwl .sr2 .srw",
)
VIDEO = Reader(
    "video",
    "_video",
    ".avi .m2ts .m4v .mkv .mov .mp4 .mts .webm",
    rb"....(ftyp(?!avi[fs])|moov|mdat|wide)|\x1aE\xdf\xa3|RIFF....AVI |(....)?G@",
)
ZARR = Reader("Zarr", "_zarr", ".zarr", has_axes=True)
# The first that matches reads a file. Most raw files have a TIFF's signature.
READERS = (
    Reader("JPEG", "_jpeg", ".jfif .jpe .jpeg .jpg", rb"\xff\xd8\xff"),
    Reader("PNG", "_png", ".png", rb"\x89PNG"),
    Reader("BMP", "_pictures", ".bmp", rb"BM", options={"plugin": "Bmp"}),
    Reader("WebP", "_pictures", ".webp", rb"RIFF....WEBP", options={"plugin": "WebP"}),
    RAW,
    Reader("TIFF", "_tiff", ".btf .tif .tiff", rb"II[*+]\0|MM\0[*+]", has_axes=True),
    Reader("ND2", "_nd2", ".nd2", has_axes=True),
    Reader("CZI", "_czi", ".czi", rb"ZISRAWFILE", has_axes=True),
    Reader("LIF", "_lif", ".lif", has_axes=True),
    Reader("HEIC", "_heif", ".heic .heif .hif", rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)"),
    VIDEO,
)
VIDEO_SUFFIXES = frozenset(VIDEO.suffixes.split())
SUFFIXES = frozenset(suffix for reader in READERS for suffix in reader.suffixes.split()) - VIDEO_SUFFIXES
"""Those of image files. A video among photographs is not one of their frames."""


def find_reader(path: Path) -> Reader:
    """Return the reader of a file, by its content."""
    if is_zarr(path):
        return ZARR
    with path.open("rb") as file:
        start = file.read(_SIGNATURE_BYTES)
    if not start:
        raise Unsupported("it is empty")
    for reader in READERS:
        if reader.matches(path, start):
            return reader
    if start[4:8] == b"ftyp":
        raise Unsupported("it is an AVIF file; export it as JPEG, PNG or TIFF")
    raise Unsupported(f"it is not a {', '.join(r.name for r in READERS[:-1])} or {READERS[-1].name} file")


def is_zarr(path: str | Path) -> bool:
    """Tell a Zarr store by its name, or by the metadata in its folder."""
    marks = "zarr.json", ".zarray", ".zgroup"
    return ZARR.matches(Path(path), b"") or any(Path(path, mark).exists() for mark in marks)


def is_raw(path: Path) -> bool:
    """Tell a camera raw file by its name."""
    return RAW.matches(path, b"")
