"""From names of files to stacks: which planes belong together."""

import logging
import re
from collections.abc import Iterable

from mfif.io._fields import plain_stem
from mfif.io._joining import joined
from mfif.io._paths import StrPath, as_names, find_images, is_hand_picked
from mfif.io._plane import Coordinates, Plane
from mfif.io._read import MAX_PIXELS
from mfif.io._selection import EVERYTHING, Selection
from mfif.io._stack import Stack
from mfif.io._survey import is_deep, read_headers, survey, without_results

log = logging.getLogger("mfif.io")


def open_stack(
    sources: StrPath | Iterable[StrPath],
    *,
    focus_axis: str | None = None,
    max_pixels: int = MAX_PIXELS,
    plane_number: str | re.Pattern[str] | None = None,
    frames: str | None = None,
    bits: int | None = None,
    colour_space: str | None = None,
) -> Stack:
    """Open a focus stack for `mfif.fuse`, reading only the headers.

    Parameters
    ----------
    sources : path or iterable of paths
        Files, folders and glob patterns. Earlier results of ``mfif fuse`` among the frames are passed over.
    focus_axis : str, optional
        The letter of the axis along which focus changes, if a file does not call it Z. Or the letters of all
        axes, such as "ZCYX", for a TIFF or Zarr that names none.
    max_pixels : int
        A larger frame is refused.
    plane_number : str, optional
        A regular expression for the part of a file's name that changes within a stack, if the names are
        ambiguous. Channels that lie in files of their own become the channels of one stack.
    frames : str, optional
        Which to take, counted from 0: numbers and ranges such as "3,10-40", every other one as "0-/2", or all
        but one as "^7".
    bits : {None, 16}
        Scale 8-bit and 12-bit frames to 16 bits, so that fusion keeps the tones between their levels.
    colour_space : {None, "srgb", "display-p3", "adobe-rgb", "prophoto"}
        What raw files are developed into; by default sRGB.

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
    first, *others = open_series(
        sources,
        focus_axis=focus_axis,
        max_pixels=max_pixels,
        plane_number=plane_number,
        frames=frames,
        bits=bits,
        colour_space=colour_space,
    )
    if others:
        raise ValueError(
            f"{first.paths[0]} holds {len(others) + 1} positions or time points; fuse them into one file "
            "with mfif fuse (mfif.jobs.fuse_files), or each by itself with mfif batch (mfif.io.open_stacks)"
        )
    return first


def open_series(
    sources: StrPath | Iterable[StrPath],
    *,
    focus_axis: str | None = None,
    max_pixels: int = MAX_PIXELS,
    plane_number: str | re.Pattern[str] | None = None,
    frames: str | None = None,
    bits: int | None = None,
    colour_space: str | None = None,
) -> list[Stack]:
    """Return the stacks of `open_stacks` position by position, without any images that have no Z axis."""
    found = open_stacks(
        sources,
        focus_axis=focus_axis,
        max_pixels=max_pixels,
        plane_number=plane_number,
        frames=frames,
        bits=bits,
        colour_space=colour_space,
    )
    first, *others = found.values()
    stacks = [stack for stack in found.values() if len(stack) > 1 or not others]
    if not stacks and focus_axis:
        raise ValueError(f"focus_axis is {focus_axis!r}, but {first.paths[0]} has no such axis; leave it out")
    if not stacks:
        raise ValueError(
            f"{first.paths[0]} holds {len(found)} positions or time points; none has a Z axis: if focus "
            "changes with time, pass --focus-axis T"
        )
    for stack in found.values():
        if others and len(stack) == 1:
            log.warning(
                "Passing over %s, which has no Z axis.", stack.metadata(0).image_name or stack.names[0]
            )
    positions: dict[Coordinates, list[Stack]] = {}
    for stack in stacks:
        positions.setdefault(tuple(pair for pair in stack.at if pair[0] != "t"), []).append(stack)
    return [stack for times in positions.values() for stack in times]


def open_stacks(
    sources: StrPath | Iterable[StrPath],
    *,
    focus_axis: str | None = None,
    max_pixels: int = MAX_PIXELS,
    plane_number: str | re.Pattern[str] | None = None,
    frames: str | None = None,
    bits: int | None = None,
    colour_space: str | None = None,
) -> dict[str, Stack]:
    """Open every position and time point of a hyperstack, under labels such as ``"p1_t20"``.

    The arguments are those of `open_stack`. A plain stack has the label ``""``.
    """
    selection = Selection(frames, bits, colour_space)
    names = as_names(sources)
    paths = find_images(names)
    files = without_results(read_headers(paths, max_pixels, focus_axis))
    if not files:
        raise ValueError("there are no frames; pass files, a folder or a pattern")
    deep = [file[0].path for file in files if is_deep(file)]
    named = {plain_stem(file[0].path): file for file in files}
    if len(deep) == len(files) == len(named) > 1:  # A stack for each channel, time point or site
        return split_stacks(joined(named), selection)
    if deep and len(files) > 1:
        raise ValueError(f"{deep[0]} is a whole stack, among other files; pass it alone, or use mfif batch")
    if deep or len(files) == 1:
        return split_stacks(files[0], selection)
    loose = {file[0].path: file for file in files}
    if len(loose) < len(files):  # A file that is given twice is meant.
        return split_stacks((plane for file in files for plane in file), selection)
    found = survey(loose, re.compile(plane_number) if plane_number else None, picked=is_hand_picked(names))
    for path, what in found.notices():
        log.warning("Passing over %s: %s.", path, what)
    groups = {label: found.planes(label, loose) for label in found.stacks}
    return split_stacks(joined(groups) if len(groups) > 1 else groups.popitem()[1], selection)


def split_stacks(planes: Iterable[Plane], selection: Selection = EVERYTHING) -> dict[str, Stack]:
    """Sort frames into stacks by their position and time point."""
    groups: dict[str, list[Plane]] = {}
    for plane in planes:
        groups.setdefault(plane.stack, []).append(plane)
    return {label: Stack(group, selection) for label, group in groups.items()}
