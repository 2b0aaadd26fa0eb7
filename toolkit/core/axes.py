"""Which axis of an array is which, from their positions or from their names. No axis is guessed."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

FOCUS_NAMES = ("z", "plane", "slice")
CHANNEL_NAMES = ("c", "ch", "channel", "channels")
COLOUR_NAMES = ("s", "rgb", "rgba", "sample", "samples", "colour", "color", "band")
SERIES_NAMES = ("t", "time", "p", "position")

SIZE_SLACK, SIZE_SLACK_SHARE = 16, 0.025
"""Frames may differ by this many pixels, and this share of a side: developers round one crop differently."""


class Unset(int):
    """A default that can be told from the same number passed on purpose."""


FIRST, LAST = Unset(0), Unset(-1)


class Axes(NamedTuple):
    """The roles of an array's axes, by position."""

    focus: int
    plane: tuple[int, int]
    """The rows and the columns."""
    channel: int | None = None
    series: tuple[int, ...] = ()
    """All others, such as time and stage position. Each combination of them is a stack of its own."""

    @property
    def frame_channel(self) -> int | None:
        """Where the channels are within one frame."""
        return None if self.channel is None else sum(axis < self.channel for axis in self.plane)

    def stacks(self, shape: Sequence[int]) -> Iterator[dict[int, int]]:
        """Yield each stack's index along the `series` axes, the last of which changes fastest."""
        for indices in itertools.product(*(range(shape[axis]) for axis in self.series)):
            yield dict(zip(self.series, indices, strict=True))


def axes_by_position(shape: Sequence[int], axis: int, channel_axis: int | None) -> Axes:
    """Return the axes of a stack. Of those that are not named, the last two are its rows and columns."""
    count, layout = len(shape), "pass (N, H, W) or (N, H, W, C), or name the axes with axis and channel_axis"
    if count < 3 or (count > 4 and isinstance(channel_axis, Unset)):
        raise ValueError(f"frames has shape {tuple(shape)}; {layout}")
    focus = _position(axis, "axis", count)
    channel = None if channel_axis is None or count == 3 else _position(channel_axis, "channel_axis", count)
    if channel == focus:
        raise ValueError(
            f"axis and channel_axis are both {focus}; pass channel_axis, or None if there is none"
        )
    *series, rows, columns = (at for at in range(count) if at not in (focus, channel))
    if channel is not None and isinstance(channel_axis, Unset):
        check_channels_last(shape[rows], shape[channel])
    return Axes(focus, (rows, columns), channel, tuple(series))


def check_channels_last(height: int, channels: int) -> None:
    """Refuse frames that are almost surely (C, H, W), as TIFF hyperstacks are stored."""
    if channels > 16 and height <= 8:
        raise ValueError(
            f"the frames would have {height} rows and {channels} channels; pass channel_axis=1 if they are "
            "(Z, C, Y, X), or channel_axis=-1 if that is right"
        )


def nearly_same_size(a: tuple[int, ...], b: tuple[int, ...]) -> bool:
    """Tell whether two (H, W[, C]) shapes differ by at most a few rows and columns, which alignment mends."""
    sides = zip(a[:2], b[:2], strict=True)
    return a[2:] == b[2:] and all(abs(x - y) <= min(SIZE_SLACK, SIZE_SLACK_SHARE * y) for x, y in sides)


def axes_by_name(
    names: Sequence[str], axis: int | str = FIRST, channel_axis: int | str | None = LAST
) -> Axes:
    """Return the axes of a stack with `names` such as "TZCYX". `axis` and `channel_axis` overrule those."""
    lower = [name.lower() for name in names]

    def find(wanted: Sequence[str]) -> int | None:
        return next((lower.index(name) for name in wanted if name in lower), None)

    def given(value: int | str, argument: str) -> int:
        if not isinstance(value, str):
            return _position(value, argument, len(names))
        if value.lower() not in lower:
            raise ValueError(f"{argument} is {value!r}, but the axes are {', '.join(names)}")
        return list(names).index(value) if value in names else lower.index(value.lower())

    focus = find(FOCUS_NAMES) if isinstance(axis, Unset) else given(axis, "axis")
    if focus is None and lower[0] in ("y", "x", *CHANNEL_NAMES, *COLOUR_NAMES, *SERIES_NAMES):
        raise ValueError(f"none of the axes {', '.join(names)} is Z; name the one for focus with axis")
    focus = focus or 0
    lower[focus] = "" if isinstance(channel_axis, Unset) else lower[focus]
    if isinstance(channel_axis, Unset):
        channel = find(COLOUR_NAMES + CHANNEL_NAMES)
    else:
        channel = None if channel_axis is None else given(channel_axis, "channel_axis")
    others = [at for at in range(len(names)) if at not in (focus, channel)]
    plane = [at for at in others if lower[at] in ("y", "x")]
    if len(plane) != 2:
        plane = [at for at in others if lower[at] not in SERIES_NAMES]
    if len(plane) != 2 or channel == focus:
        raise ValueError(
            f"cannot tell the rows and columns among the axes {', '.join(names)}; call them y and x, or "
            "pass channel_axis"
        )
    return Axes(focus, (plane[0], plane[1]), channel, tuple(at for at in others if at not in plane))


def are_colour_names(labels: Sequence[str]) -> bool:
    """Tell whether channels with these labels are a photograph's red, green and blue."""
    lower = [label.lower() for label in labels]
    return len(lower) > 2 and lower in (
        list("rgba")[: len(lower)],
        ["red", "green", "blue", "alpha"][: len(lower)],
    )


def _position(value: object, name: str, count: int) -> int:
    if value not in range(-count, count):
        raise ValueError(f"{name} is {value!r}, but frames has {count} axes without names; pass a number")
    return range(-count, count).index(value) % count  # type: ignore[arg-type]
