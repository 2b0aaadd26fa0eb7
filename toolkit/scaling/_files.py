"""`mfif fuse` tile by tile: from Zarr or tiled TIFF to Zarr or tiled TIFF."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

import mfif
from mfif.alignment import aligned
from mfif.core.frames import read_frames
from mfif.core.source import Source
from mfif.io import Metadata, Stack
from mfif.io._output import check_distinct
from mfif.io._stack import FUSED, MAP
from mfif.kernels.runtime.jit import Array
from mfif.kernels.runtime.threads import thread_count
from mfif.pipeline._tiles import Window
from mfif.scaling._open import tiff_frames, zarr_frames
from mfif.scaling._save import check_target, save_all
from mfif.tiling import Frames, as_dask, dask

_PROBE = 1024  # the side of the squares in which motion is looked for


@dataclasses.dataclass(frozen=True)
class TiledJob:
    """One stack, how to fuse it, and where the results go."""

    frames: Frames
    metadata: Metadata
    inputs: list[Path]
    output: Path
    maps: Mapping[str, Path]
    options: Mapping[str, Any]
    overwrite: bool

    @classmethod
    def of_zarr(cls, sources: list[Any], focus_axis: str | None, *rest: Any) -> "TiledJob":
        """Make the job for a Zarr store. `rest` are the fields from `output` on."""
        return cls(*zarr_frames(sources, focus_axis), [Path(source) for source in sources], *rest)

    @classmethod
    def of_stack(cls, stack: Stack, *rest: Any) -> "TiledJob":
        """Make the job for tiled TIFFs. `rest` are the fields from `output` on."""
        return cls(tiff_frames(stack), stack.metadata(len(stack) // 2), list(stack.inputs), *rest)

    @functools.cached_property
    def obstacle(self) -> str | None:
        """Why tiles would not give the result that was asked for, or None if they would."""
        align = self.options["align"]
        try:
            mfif.fuse(as_dask(self.frames), **{**self.options, "align": False})
        except ValueError as error:
            return str(error)
        if "depth" in self.maps:
            return "a depth map cannot be made tile by tile; ask for the index map"
        if align is True or (align and self._needs_alignment()):
            return "alignment cannot be done tile by tile; register the frames first, or pass --no-align"
        return None

    def run(self, progress: Callable[[int], AbstractContextManager[Callable[[], None]]]) -> None:
        """Write all results or none. `progress` takes the number of tiles, and gives a step to call."""
        paths = [self.output, *self.maps.values()]
        check_distinct(paths)
        for path in paths:
            check_target(path, self.inputs, overwrite=self.overwrite)
        result = mfif.fuse(
            as_dask(self.frames), full_output=bool(self.maps), **{**self.options, "align": False}
        )
        if self.obstacle:
            raise ValueError(self.obstacle)
        image = result.image if self.maps else result
        scale = Metadata(pixel_size=self.metadata.pixel_size, software=MAP)
        dtypes = {"index": np.min_scalar_type(self.frames.shape[0] - 1), "confidence": np.float32}
        maps = [(path, getattr(result, name).astype(dtypes[name]), scale) for name, path in self.maps.items()]
        with progress(image.npartitions) as advance, dask.config.set(num_workers=thread_count()):

            def counted(tile: Array) -> Array:
                advance()
                return tile

            image = image.map_blocks(counted, meta=np.empty(0, image.dtype), name="counted")
            save_all([(self.output, image, dataclasses.replace(self.metadata, software=FUSED)), *maps])

    def _needs_alignment(self) -> bool:
        """Tell whether the aligner would change a frame in any of three squares along the diagonal."""
        corners = {
            tuple(max(size - _PROBE, 0) * part // 6 for size in self.frames.shape[1:3]) for part in (1, 3, 5)
        }
        for corner in corners:
            square = Window(self.frames, tuple(slice(start, start + _PROBE) for start in corner))
            source = Source(square, self.frames.shape[0])
            given, copies = itertools.tee(read_frames(source, self.options.get("reference")))
            if any(
                frame is not same for frame, same in zip(aligned(given, source, "auto"), copies, strict=True)
            ):
                return True
        return False
