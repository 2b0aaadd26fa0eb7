"""The fields that instruments write into the names of files and folders: plane, channel, time and site."""

import dataclasses
import re
from collections.abc import Iterable
from pathlib import Path

_MICRO_MANAGER = r"(?:^|/)img_"  # Version 1.4 writes img_000000000_DAPI_003: time, channel and plane.
_NOT_A_WELL = r"(?!(?<![A-Za-z0-9])[A-P]\d\d(?![A-Za-z0-9]))"
_GUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")  # ImageXpress ends each name in one.


@dataclasses.dataclass(frozen=True)
class Field:
    """A part of a name. Where a pattern has a group called ``field``, the rest of it is only context."""

    patterns: tuple[re.Pattern[str], ...]

    @classmethod
    def tagged(cls, tags: str, *others: str, number: str = r"\d+") -> "Field":
        """Return the field that is a number after one of `tags`, or matches one of the `others`."""
        tagged = rf"(?<![A-Za-z]){_NOT_A_WELL}(?i:{tags})[-_ =]?{number}"
        return cls(tuple(map(re.compile, (*others, tagged))))

    def split(self, name: str) -> tuple[str, str]:
        """Return the field's text, which is empty if `name` has none, and the name without it."""
        for pattern in self.patterns:
            spans = [match.span(pattern.groupindex.get("field", 0)) for match in pattern.finditer(name)]
            if text := "/".join(name[start:end] for start, end in spans if end > start):
                for start, end in reversed(spans):
                    name = name[:start] + name[end:]
                return text, name
        return "", name


PLANE = Field.tagged(
    "z|zstep|zslice|zpos|z?plane",
    _MICRO_MANAGER + r"\d{9}_[^/]*_(?P<field>\d{3,})$",
    r"(?<=c\d\df\d\d)p\d+",  # Opera and Operetta: r01c01f01p07
    number=r"[-+]?\d+(?:\.\d+)?(?: ?[uµμnm]m(?![A-Za-z]))?",
)
CHANNEL = Field.tagged(
    r"ch|channel|wv?|(?<!r\d\d)c", _MICRO_MANAGER + r"\d{9}_(?P<field>[^/]+)$", r"(?<=_)w\d[A-Za-z][^_/]*"
)  # The last is MetaMorph's.
TIME = Field.tagged("t|time|timepoint|sk", _MICRO_MANAGER + r"(?P<field>\d{9})(?!\d)")
SITE = Field.tagged("s|site|pos|position|xy|f|fld|field")
WELL = Field((re.compile(r"(?<![A-Za-z0-9])[A-P]\d\d(?!\d)|r\d\dc\d\d"),))


def plain_stem(path: Path) -> str:
    """Return a file's name without its suffix, and without an identifier that is drawn at random."""
    return _GUID.sub("", path.stem).removesuffix(".ome")


def tidied(name: str) -> str:
    """Close the gaps that taking fields out of a name has left."""
    parts = (re.sub(r"([-_ ])[-_ ]+", r"\1", part).strip("-_ .") for part in name.split("/"))
    return "/".join(filter(None, parts))


def plane_folders(folders: Iterable[Path], plane: Field = PLANE) -> list[Path]:
    """Return those of some sibling folders that each hold one plane of the same stacks, as ZStep_3 does."""
    families: dict[str, dict[Path, str]] = {}
    for folder in folders:
        number, rest = plane.split(folder.name)
        if number:
            families.setdefault(rest, {})[folder] = number
    return [folder for family in families.values() if _are_planes(family, plane) for folder in family]


def _are_planes(family: dict[Path, str], plane: Field) -> bool:
    if len(family) < 2 or all(re.fullmatch(r"(?i)z ?[5-9]0?", number) for number in family.values()):
        return False  # Z6 and Z50 are cameras.
    first, second, *_ = (
        {plane.split(plain_stem(path))[1] for path in folder.rglob("[!.]*.*")} for folder in sorted(family)
    )
    # Folders that each hold a stack have files of their own, or plane numbers within them.
    within = {plane.split(plain_stem(path))[0] for path in min(family).glob("*.*")} - {""}
    return len(within) < 2 and (bool(first & second) or len(first) == len(second) == 1)
