"""Camera raw files, developed by LibRaw with no adjustment that depends on a frame's content."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mfif.io._metadata import Metadata, tiff_exif
from mfif.io._plane import Array, Plane, Unsupported, reading

_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # EXIF's number for each of LibRaw's `flip` codes
_SRGB_CURVE = (2.4, 12.92)


def planes(path: Path) -> list[Plane]:
    """Describe the one image of a raw file."""
    with _open(path) as raw:
        sizes, colours = raw.sizes, raw.num_colors
    shape = (sizes.height, sizes.width, 1 if colours == 1 else 3)
    decode, describe = functools.partial(_develop, path), functools.partial(_describe, path)
    return [Plane(path, shape, np.dtype(np.uint16), decode, describe, False, _ORIENTATIONS[sizes.flip & 7])]


def balanced_like(model: Plane, planes: Sequence[Plane]) -> list[Plane]:
    """Return `planes`, to be developed with the white balance that the camera chose for `model`."""
    with reading(model.name), _open(model.path) as raw:
        balance = raw.camera_whitebalance
    return [dataclasses.replace(p, decode=functools.partial(_develop, p.path, balance)) for p in planes]


@contextlib.contextmanager
def _open(path: Path) -> Iterator[Any]:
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


def _develop(path: Path, balance: list[float] | None = None) -> Array:
    with _open(path) as raw:
        balance = balance or raw.camera_whitebalance
        return raw.postprocess(
            user_wb=balance if balance[0] > 0 else None,
            user_flip=0,
            no_auto_bright=True,
            adjust_maximum_thr=0.0,  # Otherwise a glint would set the white level of its frame.
            gamma=_SRGB_CURVE,
            output_bps=16,
        )


def _describe(path: Path) -> Metadata:
    with contextlib.suppress(SyntaxError):  # Pillow's word for a container that is not a TIFF, such as CR3
        return Metadata(exif=tiff_exif(path))
    return Metadata()
