"""From a list of files to the stacks in them."""

import dataclasses
import functools
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from mfif.io._fields import CHANNEL, PLANE, Field
from mfif.io._grouping import group_by_plane, group_by_position, is_from_scanner
from mfif.io._metadata import Metadata
from mfif.io._plane import READ_ERRORS, Plane
from mfif.io._read import read_header

# The software tags by which earlier output is told from frames.
FUSED, MAP = "mfif fused image", "mfif map"
ALIGNED = f"{FUSED} of aligned frames"

log = logging.getLogger("mfif.io")


@dataclasses.dataclass
class Survey:
    """Files of one frame each, sorted into stacks."""

    stacks: dict[str, list[Path]]
    """Each stack's files in order, under what their paths have in common."""
    left_out: dict[Path, str]
    """What each of the other files is."""
    from_scanner: bool = False
    """Whether the names are those of a microscope's Z stacks."""

    def notices(self) -> Iterator[tuple[Path, str]]:
        """Yield the first file of each kind that is left out, and what it is. A plate has thousands."""
        kinds: dict[str, list[Path]] = {}
        for path, what in self.left_out.items():
            kinds.setdefault(what, []).append(path)
        for what, (first, *others) in kinds.items():
            yield first, f"{what}, like {len(others)} more" if others else what

    def is_one_plane_channel(self, label: str) -> bool:
        """Tell whether a stack is a channel with one plane, beside channels of the same place with more."""
        channel, place = CHANNEL.split(label)
        if not channel or len(self.stacks[label]) > 1:
            return False
        return any(
            len(files) > 1 and CHANNEL.split(other)[1] == place for other, files in self.stacks.items()
        )

    def planes(self, label: str, files: Mapping[Path, Sequence[Plane]]) -> list[Plane]:
        """Return the frames of one stack, given those of each file."""
        planes = [plane for path in self.stacks[label] for plane in files[path]]
        if not self.from_scanner:
            return planes
        return [dataclasses.replace(p, describe=functools.partial(_staged, p.describe)) for p in planes]


def survey(
    files: Mapping[Path, Sequence[Plane]],
    plane_number: re.Pattern[str] | None = None,
    *,
    picked: bool = False,
) -> Survey:
    """Sort files into stacks, or raise if their names are ambiguous. An unreadable file has no planes.

    Files that were `picked` by hand keep their order, and are one stack unless a plane number comes twice.
    """
    left_out = {path: planes[0].derived for path, planes in files.items() if planes and planes[0].derived}
    left_out = left_out if len(left_out) < len(files) else {}
    paths = [path for path in files if path not in left_out]
    grouping = group_by_plane(paths, Field((plane_number,)) if plane_number else PLANE)
    stacks, loose = grouping.stacks, grouping.unnumbered
    from_scanner = bool(stacks) and all(map(is_from_scanner, stacks))
    if picked and len(stacks) < 2:
        return Survey({"": list(files)}, {}, from_scanner)
    left_out |= grouping.left_out
    if len(stacks) == 1:
        stacks = {"": next(iter(stacks.values()))}
    if stacks and (len(loose) == 1 or "" in stacks):
        left_out |= dict.fromkeys(loose, "without a plane number, beside frames that have one")
    elif loose:
        by_position = group_by_position(loose, lambda p: files[p][0].metadata() if files[p] else Metadata())
        from_scanner = from_scanner or len(by_position) > 1
        stacks = stacks | by_position
    return Survey(stacks, left_out, from_scanner)


def _staged(describe: Callable[[], Metadata]) -> Metadata:
    return dataclasses.replace(describe(), from_stage=True)


def is_deep(file: Sequence[Plane]) -> bool:
    """Tell whether a file holds whole stacks, and not just one frame of each."""
    return len(file) > len({plane.at for plane in file})


def read_headers(
    paths: Iterable[Path],
    max_pixels: int,
    focus_axis: str | None,
    on_error: Callable[[Path, Exception], None] | None = None,
) -> list[list[Plane]]:
    """Return the frames of each file, and a data set of several files only once."""
    if focus_axis is not None and not (
        focus_axis.isalpha() and (len(focus_axis) == 1 or _names_all(focus_axis))
    ):
        raise ValueError(
            f"focus_axis is {focus_axis!r}; pass one letter, such as 'T', or all, such as 'ZCYX'"
        )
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
    return files


def without_results(files: list[list[Plane]]) -> list[list[Plane]]:
    """Leave out earlier output, but only where a stack remains: partial results can be fused again."""
    for marks in ((FUSED, MAP), MAP):
        kept = [file for file in files if not file[0].software.startswith(marks)]
        if sum(map(len, kept)) > 1:
            for file in files:
                if file[0].software.startswith(marks):
                    log.warning("Passing over %s, an earlier result.", file[0].path)
            return kept
    return files


def _names_all(axes: str) -> bool:
    return set("ZYX") <= set(axes.upper()) and len(set(axes.upper())) == len(axes)
