"""How an array with named axes, in any file format, divides into stacks and frames."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mfif.core.axes import CHANNEL_NAMES, COLOUR_NAMES, FOCUS_NAMES, axes_by_name
from mfif.io._plane import Array, Coordinates, Plane, Unsupported

UNNAMED = ("i", "q")
"""tifffile's letters for a plain sequence of pages and for an unknown axis."""
_LETTERS = {"time": "t", "position": "p"}
MAX_FRAMES = 1_000_000
"""The most frames in one array. Listing more would take minutes, and only a damaged header claims them."""
_MICROMETRES = {
    **dict.fromkeys(("µm", "μm", "\\u00b5m", "um", "micron", "microns", "micrometer", "micrometre"), 1.0),
    **dict.fromkeys(("å", "\\u00c5", "\\u212b", "angstrom", "angstroms"), 1e-4),
    **dict.fromkeys(("pm", "picometer"), 1e-6),
    **dict.fromkeys(("nm", "nanometer", "nanometre"), 1e-3),
    **dict.fromkeys(("mm", "millimeter", "millimetre"), 1e3),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 1e4),
    **dict.fromkeys(("m", "meter", "metre"), 1e6),
    **dict.fromkeys(("in", "inch"), 25400.0),
}
_SECONDS = {
    **dict.fromkeys(("µs", "us", "microsecond"), 1e-6),
    **dict.fromkeys(("ms", "msec", "millisecond"), 1e-3),
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1.0),
    **dict.fromkeys(("min", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day"), 86400.0),
}


class Place(NamedTuple):
    """Where one frame lies in the array."""

    key: tuple[int | slice, ...]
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
        if focus_axis and len(focus_axis) > 1:
            names, focus_axis = _renamed(shape, focus_axis.lower()), None
        kept = [at for at, name in enumerate(names) if shape[at] > 1 or name in ("y", "x")]
        wanted = [focus_axis.lower()] if focus_axis else FOCUS_NAMES
        focus = [at for at in kept if names[at] in wanted]
        if not focus and not focus_axis:
            focus = [at for at in kept if names[at] in UNNAMED]
        if len(focus) > 1:
            raise Unsupported(f"its axes {tuple(shape)} have no names; name them, as with --axes ZCYX")
        kept = [at for at in kept if at not in focus]
        others = [kept[at - 1] for at in axes_by_name(["z", *(names[at] for at in kept)]).series]
        series = tuple(at for at in others if names[at] not in CHANNEL_NAMES + COLOUR_NAMES)
        channels = tuple(at for at in kept if at not in series and names[at] not in ("y", "x"))
        if (count := math.prod(shape[at] for at in (*focus, *series))) > MAX_FRAMES:
            raise Unsupported(f"it claims {count:,} frames, over the limit of {MAX_FRAMES:,}; split it")
        return cls(names, shape, focus[0] if focus else None, channels, series)

    @property
    def channel_count(self) -> int:
        """The number of channels in a frame."""
        return math.prod(self.shape[at] for at in self.channels)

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


def _renamed(shape: Sequence[int], letters: str) -> list[str]:
    if len(letters) != len(shape):
        raise Unsupported(f"it has {len(shape)} axes, and {letters.upper()} names {len(letters)}")
    return list(letters)


def readable(dtype: np.dtype) -> tuple[np.dtype, str | None]:
    """Return the type in which such values are fused, and their own type's name if that is another."""
    if dtype.kind not in "buif":
        raise Unsupported("its samples are neither integers nor real numbers")
    dtype = np.dtype(np.uint8) if dtype.kind == "b" else dtype.newbyteorder("=")
    fused = dtype if dtype in (np.uint8, np.uint16) else np.promote_types(dtype, np.float32)
    return fused, None if fused == dtype else dtype.name


def micrometres(length: float | str | None, unit: object) -> float | None:
    """Convert a file's length. It is None where the length is missing or 0, or the unit unknown."""
    return abs(float(length or 0)) * _MICROMETRES.get(str(unit).strip().lower(), 0) or None


def seconds(time: float | str | None, unit: object) -> float | None:
    """Convert a file's time, as `micrometres` does a length."""
    return abs(float(time or 0)) * _SECONDS.get(str(unit).strip().lower(), 0) or None


def mean_step(first: float | None, last: float | None, count: int) -> float | None:
    """Return the spacing of `count` positions or times, or None if it is unknown."""
    if first is None or last is None or count < 2:
        return None
    return float(f"{abs(last - first) / (count - 1):.9g}") or None
