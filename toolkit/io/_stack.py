"""Focus stacks on disk, checked from their headers and decoded a frame at a time."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mfif.core.axes import FIRST, LAST
from mfif.core.source import Source, as_source
from mfif.io._metadata import Metadata
from mfif.io._paths import StrPath, as_names, find_images, group_by_name, restarting_number
from mfif.io._plane import READ_ERRORS, Array, Plane, contiguous, reading
from mfif.io._read import MAX_PIXELS, read_header
from mfif.io._readers import is_raw

# The software tags by which earlier output is told from frames.
FUSED, MAP = "mfif fused image", "mfif map"

log = logging.getLogger("mfif.io")


class Stack(Sequence[Array]):
    """Frames of one shape and dtype that are decoded when indexed, from any thread. See `open_stack`.

    Frames come without their alpha channel. What is transparent in one is filled in from the middle frame,
    so that the empty borders which other aligners leave are not taken for sharp detail.
    """

    def __init__(self, planes: Sequence[Plane]) -> None:
        middle = planes[len(planes) // 2]
        planes = [_turned_like(plane, middle) for plane in planes]
        for plane in planes:
            _check_alike(plane, middle)
        if all(is_raw(plane.path) for plane in planes):
            from mfif.io._raw import balanced_like

            planes = balanced_like(middle, planes)
        self._planes = list(planes)
        self.names = [plane.name for plane in planes]
        """What messages call each frame."""
        self.paths = [plane.path for plane in planes]
        """Each frame's file."""
        self.inputs = {*self.paths, *(path for plane in planes for path in plane.companions)}
        """Every file that the stack is read from."""
        self.shape = (len(planes), *middle.shape(alpha=False))
        """(N, H, W) or (N, H, W, C)."""
        self.dtype = middle.dtype
        self.tiled = all(plane.chunk and plane.orientation == 1 and not plane.alpha for plane in planes)
        """Whether `window` can be used."""
        self.chunk = middle.chunk or (1, *self.shape[1:3])
        """The frames, rows and columns that are stored together."""
        self.at = middle.at
        """Its position and time point within its file, such as ``(("p", 1), ("t", 20))``."""

    @classmethod
    def of_arrays(cls, frames: Sequence[Array], metadata: Metadata | None = None, name: str = "") -> "Stack":
        """Wrap (H, W) or (H, W, C) arrays of any library, which are loaded when indexed."""
        shape, known = (*frames[0].shape, 1)[:3], metadata or Metadata()
        decoders = [functools.partial(_loaded, frames, number) for number in range(len(frames))]
        model = Plane(Path(name), shape, np.dtype(frames[0].dtype), np.asarray, lambda: known)
        return cls([dataclasses.replace(model, decode=d, part=f"frame {n}") for n, d in enumerate(decoders)])

    def __len__(self) -> int:
        return len(self._planes)

    def __getitem__(self, number: Any) -> Any:
        if isinstance(number, slice):
            return Stack(self._planes[number]) if self._planes[number] else []
        plane = self._planes[number]
        if not plane.alpha:
            return plane.read(alpha=False)
        pixels = plane.read(alpha=True)
        frame = contiguous(pixels[..., :-1]).reshape(self.shape[1:])
        if (empty := pixels[..., -1] == 0).any():
            frame[empty] = self._filler[empty]
        return frame

    def __repr__(self) -> str:
        return f"<Stack {self.shape} {self.dtype}: {self.names[0]} to {self.names[-1]}>"

    def window(self, number: int, rows: slice, columns: slice) -> Array:
        """Return ``self[number][rows, columns]`` of a Zarr or a tiled TIFF, decoding only those tiles."""
        if not self.tiled:
            raise ValueError(f"{self.names[number]} is not an upright, tiled TIFF without alpha")
        with reading(self.names[number]):
            pixels = self._planes[number].decode(rows, columns)
        return np.ascontiguousarray(pixels.reshape(*pixels.shape[:2], *self.shape[3:]), self.dtype)

    def metadata(self, number: int) -> Metadata:
        """Return a frame's metadata, for `imwrite`."""
        return self._planes[number].metadata()

    def opacity(self, number: int) -> Array | None:
        """Return a frame's (H, W) alpha channel, or None if it has none."""
        plane = self._planes[number]
        return plane.read(alpha=True)[..., -1] if plane.alpha else None

    @functools.cached_property
    def _filler(self) -> Array:
        return self._planes[len(self) // 2].read(alpha=False)


@as_source.register
def _source(stack: Stack, axis: int = FIRST, channel_axis: int | None = LAST) -> Source:
    if axis != 0 or channel_axis not in (-1, 3):
        raise ValueError("a stack from files knows its axes; leave axis and channel_axis out")
    metadata = stack.metadata(len(stack) // 2)
    return Source(
        stack,
        len(stack),
        stack.names,
        channel_axis=-1,
        colour=False if metadata.channels else None,
        from_stage=metadata.from_stage,
        pixel_size=metadata.pixel_size,
        z_step=metadata.z_step,
        thread_safe=True,
        decodes=True,
    )


def open_stack(
    sources: StrPath | Iterable[StrPath], *, focus_axis: str | None = None, max_pixels: int = MAX_PIXELS
) -> Stack:
    """Open a focus stack for `mfif.fuse`, reading only the headers.

    Parameters
    ----------
    sources : path or iterable of paths
        Files, folders and glob patterns. Earlier results of ``mfif fuse`` among the frames are passed over.
    focus_axis : str, optional
        The letter of the TIFF axis along which focus changes, if a file does not call it Z.
    max_pixels : int
        A larger frame is refused.

    Returns
    -------
    Stack
        A sequence of (H, W) or (H, W, C) arrays, each decoded when it is indexed.

    Examples
    --------
    >>> import mfif, skimage.data
    >>> mfif.io.open_stack(f"{skimage.data.__path__[0]}/motorcycle_*.png").shape
    (2, 500, 741, 3)
    """
    stacks = open_stacks(sources, focus_axis=focus_axis, max_pixels=max_pixels)
    first, *others = stacks.values()
    if not others:
        return first
    remedy = "use mfif batch (or mfif.io.open_stacks) to fuse each"
    if len(first) == 1:
        remedy = "none has a Z axis: if focus changes with time, pass --focus-axis T"
    if len(first) == 1 and focus_axis:
        raise ValueError(f"focus_axis is {focus_axis!r}, but {first.paths[0]} has no such axis; leave it out")
    raise ValueError(f"{first.paths[0]} holds {len(stacks)} positions or time points; {remedy}")


def open_stacks(
    sources: StrPath | Iterable[StrPath], *, focus_axis: str | None = None, max_pixels: int = MAX_PIXELS
) -> dict[str, Stack]:
    """Open every position and time point of a hyperstack, under labels such as ``"p1_t20"``.

    The arguments are those of `open_stack`. A plain stack has the label ``""``.
    """
    names = as_names(sources)
    paths = find_images(names)
    files = read_headers(paths, max_pixels, focus_axis)
    if not files:
        raise ValueError("there are no frames; pass files, a folder or a pattern")
    planes = [plane for file in files for plane in file]
    deep = [file[0].path for file in files if is_deep(file)]
    if deep and len(files) > 1:
        raise ValueError(f"{deep[0]} is a whole stack, among other files; pass it alone, or use mfif batch")
    # Among files that were picked by hand, only a plane number that comes twice is taken for a mistake.
    frames = [file[0].path for file in files]
    folder = len(names) == 1 and Path(names[0]).is_dir()
    if (folder or len(group_by_name(frames)) > 1) and (starts := restarting_number(frames)):
        raise ValueError(
            f"by their names, {starts[0]} and {starts[1].name} begin different stacks; "
            "pass a pattern that picks one, or use mfif batch"
        )
    return split_stacks(planes)


def is_deep(file: Sequence[Plane]) -> bool:
    """Tell whether a file holds whole stacks, and not just one frame of each."""
    return len(file) > len({plane.stack for plane in file})


def split_stacks(planes: Iterable[Plane]) -> dict[str, Stack]:
    """Sort frames into stacks by their position and time point."""
    groups: dict[str, list[Plane]] = {}
    for plane in planes:
        groups.setdefault(plane.stack, []).append(plane)
    return {label: Stack(group) for label, group in groups.items()}


def read_headers(
    paths: Iterable[Path],
    max_pixels: int,
    focus_axis: str | None,
    on_error: Callable[[Path, Exception], None] | None = None,
) -> list[list[Plane]]:
    """Return the frames of each file, without earlier results, and a data set of several files only once."""
    if focus_axis is not None and not (len(focus_axis) == 1 and focus_axis.isalpha()):
        raise ValueError(f"focus_axis is {focus_axis!r}; pass one letter, such as 'Z' or 'T'")
    files = []
    claimed: set[Path] = set()
    for path in paths:
        if claimed and path.resolve() in claimed:
            continue
        try:
            files.append(read_header(path, max_pixels, focus_axis and focus_axis.upper()))
        except READ_ERRORS as error:
            if on_error is None:
                raise
            on_error(path, error)
        else:
            claimed.update(*{plane.companions for plane in files[-1]})
    if claimed:
        files = [file for file in files if file[0].companions or file[0].path.resolve() not in claimed]
    # Partial results can be fused again, so earlier output is left out only where a stack remains.
    for marks in ((FUSED, MAP), MAP):
        kept = [file for file in files if not file[0].software.startswith(marks)]
        if sum(map(len, kept)) > 1:
            for file in files:
                if file[0].software.startswith(marks):
                    log.warning("Passing over %s, an earlier result.", file[0].path)
            return kept
    return files


def _loaded(frames: Sequence[Array], number: int) -> Array:
    return np.asarray(frames[number])


def _turned_like(plane: Plane, model: Plane) -> Plane:
    """A camera that points straight down tags some frames as portrait and others as landscape."""
    if plane.stored_shape == model.stored_shape and plane.shape(alpha=False) != model.shape(alpha=False):
        return dataclasses.replace(plane, orientation=model.orientation)
    return plane


def _check_alike(plane: Plane, model: Plane) -> None:
    if plane.shape(alpha=False) != model.shape(alpha=False) or plane.dtype != model.dtype:
        seen = f"{plane.name} is {_layout(plane)}, but {model.name} is {_layout(model)}"
        raise ValueError(f"{seen}; all frames must match")


def _layout(plane: Plane) -> str:
    height, width, channels = (*plane.shape(alpha=False), 1)[:3]
    return f"{width} × {height} with {channels} channel{'s' * (channels > 1)} of {np.dtype(plane.dtype)}"
