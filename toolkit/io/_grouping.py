"""Sorting files of one plane each into stacks.

The rule: one field of their paths counts the planes, and every other field tells stacks apart. That field is
the one with a tag such as Z; or else the only number that changes; or else the number along which the stage
moved in Z alone. Serial numbers and clock times, which change with each file, are no fields.
"""

import dataclasses
import functools
import itertools
import os
import re
import statistics
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from mfif.io._fields import CHANNEL, PLANE, WELL, Field, plain_stem, tidied
from mfif.io._metadata import Metadata
from mfif.io._order import name_order, natural_key

_CLOCK = re.compile(
    r"(?<!\d)(?:\d{4}[-_.]?\d\d[-_.]?\d\d[-_T ]?|(?!000))([0-2]\d)[-_.:]?([0-5]\d)[-_.:]?([0-5]\d)(?!\d)"
)
_NUMBER = re.compile(r"(\d\d(?:[-_.:]\d\d){2}(?!\d)|\d+(?:[.,]\d+)?)")  # A time of day is one number.
_THUMBNAIL = re.compile(r"_thumb$", re.IGNORECASE)
_BURST_SECONDS = 5  # The usual pause between shots that a camera numbers anew each second
_SAME_PLACE = 2.0  # µm in X or Y by which a stage's readings of one place may differ


@dataclasses.dataclass
class Grouping:
    """Files by the stack that they belong to."""

    stacks: dict[str, list[Path]] = dataclasses.field(default_factory=dict)
    """The planes in order, under their path without the plane's field."""
    unnumbered: list[Path] = dataclasses.field(default_factory=list)
    """The files without such a field, in the order given."""
    left_out: dict[Path, str] = dataclasses.field(default_factory=dict)
    """What each file is that is no frame."""


def group_by_plane(paths: Sequence[Path], plane: Field = PLANE) -> Grouping:
    """Group files by the field that `plane` finds in their paths, below the folder that they share."""
    grouping = Grouping()
    if not paths:
        return grouping
    depth = len(os.path.commonprefix([path.absolute().parent.parts for path in paths]))  # noqa: RUF071
    numbers, rests, nested = {}, {}, set()
    for path in paths:
        folders = [plane.split(name) for name in path.absolute().parent.parts[depth:]]
        parts = [*folders, plane.split(plain_stem(path))]
        if any(number for number, _ in folders):
            nested.add(path)
        if number := "/".join(number for number, _ in parts if number):
            numbers[path], rests[path] = number, tidied("/".join(rest for _, rest in parts))
    if len(set(numbers.values())) < 2:  # It does not change, as in Z6_0001 from a camera of that name.
        return Grouping(unnumbered=list(paths))
    for path in paths:
        if _THUMBNAIL.search(rests.get(path) or plain_stem(path)):
            grouping.left_out[path] = "a thumbnail"
            numbers.pop(path, None)
        elif path not in numbers and nested:
            grouping.left_out[path] = "a projection, beside the folders of the planes"
        elif path not in numbers:
            grouping.unnumbered.append(path)
    labels = _without_serial_numbers({path: rests[path] for path in numbers}, numbers)
    for path in sorted(numbers, key=lambda path: natural_key(labels[path])):
        grouping.stacks.setdefault(labels[path], []).append(path)
    for label, files in grouping.stacks.items():
        planes = [numbers[path] for path in files]
        grouping.stacks[label] = [files[at] for at in name_order(planes)]
        if len(set(planes)) < len(planes) and len({path.stem for path in files}) == len(files):
            raise ValueError(f"{files[0].parent} has a plane of {label or 'its stack'} twice; remove one")
    if grouping.stacks and all(len(files) == 1 for files in grouping.stacks.values()):
        if len(set(numbers.values())) < len(numbers):
            raise ValueError(
                f"plane numbers come more than once beside {next(iter(numbers))}, but the other fields of "
                "the names tell no stacks apart; give --plane-number all that changes within a stack"
            )
        files = list(numbers)
        grouping.stacks = {"": [files[at] for at in name_order(list(numbers.values()))]}
    return grouping


def group_by_position(paths: Sequence[Path], describe: Callable[[Path], Metadata]) -> dict[str, list[Path]]:
    """Group files with no tagged plane. They are one stack, ``""``, unless a number starts anew."""
    restart = None if _numbered_each_second(paths) else _restart(paths)
    if restart is None:
        return {"": list(paths)}
    describe = functools.cache(describe)
    counts = [len(_NUMBER.findall(plain_stem(path))) for path in paths]
    places = [*range(min(counts)), *(range(-min(counts), 0) if len(set(counts)) > 1 else ())]
    choices = [groups for place in places if _are_z_stacks(groups := _without(paths, place), describe)]
    if choices and all(groups == choices[0] for groups in choices):
        return choices[0]
    first, other, field = restart
    raise ValueError(
        f"by their names, {first} and {other.name} begin different stacks, and nothing says whether the "
        f"number in {field} counts planes; give --plane-number the part that changes within a stack, such as "
        r"'\d+$', or '.+' if all are one stack"
    )


def is_from_scanner(label: str) -> bool:
    """Tell whether what is left of a name without its plane number has a microscope's fields."""
    return any(field.split(label)[0] for field in (CHANNEL, WELL))


def _without_serial_numbers(rests: dict[Path, str], planes: dict[Path, str]) -> dict[Path, str]:
    """Drop each number that never stays the same from one plane to another, unless planes then coincide."""
    families: dict[tuple[str, ...], dict[Path, list[str]]] = {}
    for path, rest in rests.items():
        parts = _NUMBER.split(rest)
        families.setdefault(tuple(parts[::2]), {})[path] = parts
    labels: dict[Path, str] = {}
    for family in families.values():
        serial = set()
        for at in range(1, len(next(iter(family.values()))), 2):
            values = {parts[at] for parts in family.values()}
            pairs = {(parts[at], planes[path]) for path, parts in family.items()}
            if len(values) > 1 and (len(pairs) == len(values) or all(map(_CLOCK.fullmatch, values))):
                serial.add(at)
        short = {
            path: tidied("".join(part for at, part in enumerate(parts) if at not in serial))
            for path, parts in family.items()
        }
        distinct = len({(short[path], planes[path]) for path in family}) == len(family)
        labels |= short if distinct else {path: rests[path] for path in family}
    clash = len({(labels[path], planes[path]) for path in rests}) < len(rests)
    return rests if clash else labels


def _numbered_each_second(paths: Sequence[Path]) -> bool:
    """Tell whether the names are a clock time and a count of the shots within that second."""
    clocks = [_CLOCK.search(path.stem) for path in paths]
    frames, seconds = set(), set()
    for clock in clocks:
        if clock is None:
            return False
        frames.add(
            (clock.string[: clock.start()], re.sub(r"^[-_. (]*\d*\)?", "", clock.string[clock.end() :]))
        )
        seconds.add(int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3]))
    pauses = [later - earlier for earlier, later in itertools.pairwise(sorted(seconds))]
    return len(frames) == 1 and bool(pauses) and statistics.median(pauses) <= _BURST_SECONDS


def _numbers(path: Path) -> Iterator[tuple[tuple[int, int], str, str, str]]:
    """Yield each number's place from the left and the right, the text before it, itself, and the rest."""
    stem = plain_stem(path)
    found = list(_NUMBER.finditer(stem))
    for at, number in enumerate(found):
        yield (at, at - len(found)), stem[: number.start()], number[0], stem[number.end() :]


def _restart(paths: Sequence[Path]) -> tuple[Path, Path, str] | None:
    """Return two files of a folder from which a number takes the same step, and a name with it marked."""
    series: dict[tuple[Path, tuple[int, int], str, str], dict[str, Path]] = {}
    for path in paths:
        for places, before, number, after in _numbers(path):
            series.setdefault((path.parent, places, before, after), {})[number] = path
    steps: dict[tuple[Path, int, str, str], Path] = {}
    # The last number is the likeliest to count planes, so it is the one to name.
    for (folder, places, before, after), files in sorted(series.items(), key=lambda item: -item[0][1][1]):
        for place, step in itertools.product(places, itertools.pairwise(files)):
            if (other := steps.setdefault((folder, place, *step), files[step[0]])) != files[step[0]]:
                return other, files[step[0]], f"{before}[{step[0]}]{after}"
    return None


def _without(paths: Sequence[Path], place: int) -> dict[str, list[Path]]:
    groups: dict[str, list[Path]] = {}
    for path in paths:
        _, before, _, after = list(_numbers(path))[place]
        groups.setdefault(tidied(before + after), []).append(path)
    return groups


def _are_z_stacks(groups: dict[str, list[Path]], describe: Callable[[Path], Metadata]) -> bool:
    """Tell whether the files of each group show one place and channel, and step one way through Z."""
    for files in groups.values():
        known = [describe(path) for path in files]
        heights = [metadata.z_position for metadata in known if metadata.z_position is not None]
        steps = [later - earlier for earlier, later in itertools.pairwise(heights)]
        if len(heights) < len(files) or not (all(s > 0 for s in steps) or all(s < 0 for s in steps)):
            return False
        places = zip(*(metadata.stage_position for metadata in known if metadata.stage_position), strict=True)
        if (
            any(max(axis) - min(axis) > _SAME_PLACE for axis in places)
            or len({m.channels for m in known}) > 1
        ):
            return False
    return any(len(files) > 1 for files in groups.values())
