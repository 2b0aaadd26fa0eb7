"""Which frames of a stack to take, and at what depth and in which colour space."""

import dataclasses
import functools
import re
from collections.abc import Sequence

import numpy as np

from mfif.io._metadata import Metadata
from mfif.io._plane import Array, Plane

_ITEM = re.compile(r"(?P<leave>\^?)(?P<first>\d+)(?:(?P<range>-)(?P<last>\d*)(?:/(?P<step>[1-9]\d*))?)?")


@dataclasses.dataclass(frozen=True)
class Selection:
    """The arguments of `open_stack` that change what is read. The defaults change nothing."""

    frames: str | None = None
    bits: int | None = None
    colour_space: str | None = None

    def __post_init__(self) -> None:
        if self.bits not in (None, 16):
            raise ValueError(f"bits is {self.bits!r}; pass 16, or leave it out to keep the files' depth")
        if self.frames is not None:
            _items(self.frames)

    def numbers(self, count: int) -> list[int]:
        """Return the numbers of the frames to take, in the stack's order."""
        if self.frames is None:
            return list(range(count))
        taken: set[int] = set()
        left_out: set[int] = set()
        for item in _items(self.frames):
            first = int(item["first"])
            last = int(item["last"] or count - 1) if item["range"] else first
            if max(first, last) >= count:
                raise ValueError(f"frames has {item[0]}, but the frames are numbered 0 to {count - 1}")
            (left_out if item["leave"] else taken).update(range(first, last + 1, int(item["step"] or 1)))
        numbers = sorted((taken or set(range(count))) - left_out)
        if not numbers:
            raise ValueError(f"frames is {self.frames!r}, which leaves none of the {count}")
        return numbers

    def apply(self, planes: Sequence[Plane]) -> list[Plane]:
        """Return the chosen planes of one stack, to be read as chosen."""
        planes = [planes[number] for number in self.numbers(len(planes))]
        if self.colour_space:
            from mfif.io._raw import in_colour_space

            planes = [in_colour_space(plane, self.colour_space) for plane in planes]
        if not self.bits:
            return list(planes)
        if planes[0].dtype.kind != "u":
            raise ValueError(f"{planes[0].name} holds floats or signed values; leave --bits out to keep them")
        white = 2 ** (planes[0].metadata().bits or 16) - 1
        return [_in_sixteen_bits(plane, 255 if plane.dtype == np.uint8 else white) for plane in planes]


EVERYTHING = Selection()


def _items(frames: str) -> list[re.Match[str]]:
    items = []
    for text in frames.replace(" ", "").split(","):
        item = _ITEM.fullmatch(text)
        if not item or (item["last"] and int(item["last"]) < int(item["first"])):
            raise ValueError(
                f"frames has {text!r}; pass numbers and rising ranges such as 3,10-40, "
                "every other frame as 0-/2, or one to leave out as ^7"
            )
        items.append(item)
    return items


def _in_sixteen_bits(plane: Plane, white: int) -> Plane:
    """Alignment and blending then round to 16 bits, and not to the file's."""
    if white == 65535:
        return plane
    decode, describe = functools.partial(_scaled, plane, white), functools.partial(_describe, plane, white)
    return dataclasses.replace(plane, dtype=np.dtype(np.uint16), decode=decode, describe=describe)


def _scaled(plane: Plane, white: int, *window: slice) -> Array:
    values = plane.decode(*window)
    if white == 255:
        return np.multiply(values, 257, dtype=np.uint16)
    return np.rint(values * np.float32(65535 / white)).astype(np.uint16)


def _describe(plane: Plane, white: int) -> Metadata:
    metadata, gain = plane.describe(), 65535 / white
    ranges = tuple(span and (span[0] * gain, span[1] * gain) for span in metadata.display_ranges)
    return dataclasses.replace(metadata, bits=None, display_ranges=ranges)
