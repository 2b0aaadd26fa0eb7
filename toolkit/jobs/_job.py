"""From a stack on disk to a fused image and its maps on disk, for `mfif fuse` and `mfif batch`."""

import dataclasses
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import mfif
from mfif.io import Metadata, Stack, check_format, check_output, write_images
from mfif.io._output import check_distinct
from mfif.io._plane import Array
from mfif.io._stack import FUSED, MAP
from mfif.io._write import to_levels

MAPS = ("index", "depth", "confidence")


@dataclasses.dataclass(frozen=True)
class Job:
    """One stack, how to fuse it, and where the results go."""

    stack: Stack
    output: Path
    maps: Mapping[str, Path]
    """Where to write any of the `MAPS`."""
    options: Mapping[str, Any]
    """The keyword arguments of `mfif.fuse`."""
    quality: int = 95
    overwrite: bool = False

    @property
    def paths(self) -> list[Path]:
        """Every file to be written."""
        return [self.output, *self.maps.values()]

    @property
    def mark(self) -> str:
        """The result's software tag. Its checksum tells a later run whether it would do the same job."""
        options = sorted((name, str(value)) for name, value in self.options.items() if name != "device")
        return f"{FUSED} {zlib.crc32(ascii((self.stack.shape, options)).encode()):08x}"

    def check(self) -> int:
        """Raise for whatever can be known to fail before any long work, and return the reference's number."""
        reference = self._reference()
        self._check_formats(reference)
        self._check_paths()
        return reference

    def run(self, advance: Callable[[], None] = lambda: None) -> None:
        """Write all results or none, calling `advance` after each frame is read."""
        reference = self.check()
        metadata = dataclasses.replace(self.stack.metadata(reference), software=self.mark)
        full = bool(self.maps) or metadata.alpha
        result = mfif.fuse(self.stack, full_output=full, progress=lambda *_: advance(), **self.options)
        image = result.image if full else result
        if metadata.alpha:
            image = self._with_alpha(result, reference)
        scale = Metadata(pixel_size=metadata.pixel_size, dialect=metadata.dialect, software=MAP)
        maps = [(path, self._map(result, name), scale) for name, path in self.maps.items()]
        self._check_paths()  # again, since a long time may have passed
        write_images([(self.output, image, metadata), *maps], quality=self.quality)

    def _with_alpha(self, result: Any, reference: int) -> Array:
        opacity, (height, width) = self.stack.opacity(reference), result.image.shape[:2]
        assert opacity is not None
        # The shift is the crop's, or a little more if a badly exposed reference has stepped down.
        shift = np.rint(result.transforms[reference][:2, 2]).astype(int)
        left, top = shift.clip(0, np.subtract(opacity.shape, (height, width))[::-1])
        return np.dstack([result.image, opacity[top : top + height, left : left + width]])

    def _reference(self) -> int:
        count, reference = len(self.stack), self.options.get("reference")
        if count < 2:
            channels = len(self.stack.metadata(0).channels)
            remedy = f"; if its {channels} channels are the frames, pass --focus-axis C" if channels else ""
            raise ValueError(f"fusion needs at least two frames, but got only {self.stack.names[0]}{remedy}")
        if reference is not None and reference not in range(-count, count):
            raise ValueError(f"reference is {reference}, but the frames are numbered 0 to {count - 1}")
        return count // 2 if reference is None else reference % count

    def _check_formats(self, reference: int) -> None:
        kind = check_format(self.output, self.stack.shape[1:3])
        if kind != "TIFF" and self.stack.shape[3:] not in ((), (3,)):
            raise ValueError(f"cannot write {self.output}: the frames are not grey or RGB; write a .tif")
        if kind != "TIFF" and self.stack.dtype.kind == "f":
            to_levels(self.stack[reference], self.output)
        for name, path in self.maps.items():
            if check_format(path) == "JPEG":
                raise ValueError(
                    f"cannot write {path}: JPEG would alter the {name} map; write a .png or .tif"
                )

    def _check_paths(self) -> None:
        check_distinct(self.paths)
        for path in self.paths:
            check_output(path, self.stack.inputs, overwrite=self.overwrite)

    def _map(self, result: Any, name: str) -> Array:
        last = len(self.stack) - 1
        if name == "index":
            return result.index.astype(np.min_scalar_type(last))
        if name == "confidence":
            return result.confidence
        # PNG has no floats, so there the last frame is white.
        return result.depth() if check_format(self.maps[name]) == "TIFF" else result.depth() / last
