"""How an array with named axes, in any file format, divides into stacks and frames."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mfif.core.axes import CHANNEL_NAMES, COLOUR_NAMES, FOCUS_NAMES, axes_by_name
from mfif.io._plane import Array, Coordinates, Plane, Unsupported

UNNAMED = ("i", "q")
"""tifffile's letters for a plain sequence of pages and for an unknown axis."""
_LETTERS = {"time": "t", "position": "p"}


class Place(NamedTuple):
    """Where one frame lies in the array."""

    index: tuple[int | slice, ...]
    """Takes the frame's rows, columns and channels from the array."""
    stack: Coordinates
    number: int


@dataclasses.dataclass(frozen=True)
class Hyperstack:
    """The role of each axis of an array. Axes of length 1 have none."""

    names: Sequence[str]
    shape: Sequence[int]
    focus: int | None
    channels: tuple[int, ...]
    series: tuple[int, ...]

    @classmethod
    def of(cls, names: Sequence[str], shape: Sequence[int], focus_axis: str | None) -> "Hyperstack":
        """Find the roles from `names`, which include Y and X. Without a focus axis, a stack has one frame."""
        names = [name.lower() for name in names]
        kept = [at for at, name in enumerate(names) if shape[at] > 1 or name in ("y", "x")]
        wanted = [focus_axis.lower()] if focus_axis else FOCUS_NAMES
        focus = [at for at in kept if names[at] in wanted]
        if not focus and not focus_axis:
            focus = [at for at in kept if names[at] in UNNAMED]
        if len(focus) > 1:
            raise Unsupported(
                f"its axes {tuple(shape)} have no names; save it as an ImageJ or OME hyperstack"
            )
        kept = [at for at in kept if at not in focus]
        others = [kept[at - 1] for at in axes_by_name(["z", *(names[at] for at in kept)]).series]
        series = tuple(at for at in others if names[at] not in CHANNEL_NAMES + COLOUR_NAMES)
        channels = tuple(at for at in kept if at not in series and names[at] not in ("y", "x"))
        return cls(names, shape, focus[0] if focus else None, channels, series)

    @property
    def from_stage(self) -> bool:
        """Whether the file calls its focus axis Z."""
        return self.focus is not None and self.names[self.focus] in FOCUS_NAMES

    def places(self, outer: Coordinates = ()) -> Iterator[Place]:
        """Yield every frame, stack by stack. `outer` tells the array from the others in its file."""
        count = 1 if self.focus is None else self.shape[self.focus]
        whole = {at for at, name in enumerate(self.names) if at in self.channels or name in ("y", "x")}
        for *indices, number in np.ndindex(*(self.shape[at] for at in self.series), count):
            fixed = dict(zip(self.series, indices, strict=True))
            stack = tuple((_LETTERS.get(self.names[at], self.names[at]), i) for at, i in fixed.items())
            index = tuple(
                number if at == self.focus else slice(None) if at in whole else fixed.get(at, 0)
                for at in range(len(self.names))
            )
            yield Place(index, outer + stack, number)


def placed(model: Plane, place: Place, decode: Callable[..., Array]) -> Plane:
    """Return the frame at `place`, which is otherwise like `model`."""
    plane = dataclasses.replace(model, decode=decode, at=place.stack)
    part = f"{plane.stack}, frame {place.number}" if place.stack else f"frame {place.number}"
    return dataclasses.replace(plane, part=part)
