"""Where a tile and its margins lie along one axis: what every computation in overlapping tiles shares."""

from typing import NamedTuple


class Span(NamedTuple):
    """A stretch of a line, with margins."""

    outer: slice
    """The stretch with its margins, as far as the line reaches."""
    inner: slice
    """The stretch itself, within `outer`."""
    missing: tuple[int, int]
    """How much of each margin lies beyond the line's end."""


def with_margins(start: int, stop: int, before: int, after: int, length: int) -> Span:
    """Return `start`..`stop` with margins of `before` and `after`, on a line of that `length`."""
    first, last = max(start - before, 0), min(stop + after, length)
    missing = first - (start - before), stop + after - last
    return Span(slice(first, last), slice(start - first, stop - first), missing)
