"""Nikon's ND2, through the nd2 library."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from mfif.io._hyperstack import Hyperstack, mean_step, placed, readable
from mfif.io._metadata import Metadata, valid_pair
from mfif.io._plane import Array, Plane
from mfif.io._vendor import SharedFile, library

if TYPE_CHECKING:
    import nd2
else:
    nd2 = library("nd2", "ND2")


def planes(path: Path, focus_axis: str | None) -> list[Plane]:
    """Describe every frame of an ND2 file."""
    with nd2.ND2File(path) as file:
        sizes = dict(file.sizes)
        layout = Hyperstack.of(list(sizes), list(sizes.values()), focus_axis)
        # Each of the library's frames holds all channels and colours. The loops around it are numbered.
        shape = [1 if axis in "CSYX" else size for axis, size in sizes.items()]
        numbers = np.arange(math.prod(shape)).reshape(shape)
        dtype, stored_dtype = readable(file.dtype)
        metadata = _describe(file, layout, numbers, stored_dtype)
    shared = SharedFile(nd2.ND2File, path)
    model = Plane(path, (sizes["Y"], sizes["X"], layout.channel_count), dtype, np.asarray, metadata.copy)
    channels_are_frames = layout.focus is not None and layout.names[layout.focus] == "c"
    frames = []
    for place in layout.places():
        index = tuple(0 if length == 1 else at for at, length in zip(place.key, shape, strict=True))
        channels = slice(place.number, place.number + 1) if channels_are_frames else slice(None)
        frames.append(placed(model, place, shared.decoder(_read, int(numbers[index]), channels)))
    return frames


def _read(file: "nd2.ND2File", number: int, channels: slice) -> Iterator[Array]:
    values = file.read_frame(number).reshape(file.sizes.get("C", 1), file.sizes["Y"], file.sizes["X"], -1)
    # Colours are stored as blue, green, red, but for the oldest files, which hold JPEG 2000.
    yield from values[channels, ..., :: 1 if file.is_legacy else -1]


def _describe(file: "nd2.ND2File", layout: Hyperstack, numbers: Array, stored_dtype: str | None) -> Metadata:
    if file.is_legacy:  # Of the oldest files, the library gives the pixels only.
        names = ("",) * layout.channel_count * (not file.is_rgb)
        return Metadata(channels=names, from_stage=layout.from_stage, stored_dtype=stored_dtype)
    described = file.metadata.channels or []
    channels = [c.channel for c in described] if len(described) == layout.channel_count else []
    calibrated = described[0].volume.axesCalibrated if described else (False,) * 3
    size = file.voxel_size()
    time_step = None
    if "t" in layout.names:
        last = numbers.take(-1, layout.names.index("t")).min()
        frames = (cast("nd2.structures.FrameMetadata", file.frame_metadata(int(n))) for n in (0, last))
        start, end = (frame.channels[0].time.relativeTimeMs / 1000 for frame in frames)
        time_step = mean_step(start, end, file.sizes["T"])
    return Metadata(
        pixel_size=valid_pair((size.x, size.y)) if calibrated[0] else None,
        channels=tuple(c.name for c in channels) or ("",) * layout.channel_count * (not file.is_rgb),
        stored_dtype=stored_dtype,
        from_stage=layout.from_stage,
        z_step=abs(size.z) if calibrated[2] and layout.from_stage else None,
        time_step=time_step,
        channel_colours=tuple((c.color.r, c.color.g, c.color.b) for c in channels),
    )
