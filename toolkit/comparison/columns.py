"""What a table needs to know of a metric: its direction, its digits, its source and how papers print it."""

from typing import NamedTuple

from mfif.metrics import describe
from mfif.metrics.scoring import Direction

ARROWS = {"higher": "↑", "lower": "↓", "nearest zero": "→0"}


class Symbol(NamedTuple):
    """A metric's name in print."""

    base: str
    below: str = ""
    above: str = ""
    variant: str = ""


class Column(NamedTuple):
    """One metric in a table."""

    name: str
    direction: Direction
    origin: str
    symbol: Symbol
    digits: int = 4

    @property
    def heading(self) -> str:
        """The full name, with an arrow for the better direction."""
        return f"{self.name} {ARROWS[self.direction]}"


_OWN = "mfif's compare_filters"
_FILTER_SCORES = {
    "edge_kept": Column("edge_kept", "higher", _OWN, Symbol("Edge contrast kept")),
    "boundary_error": Column("boundary_error", "lower", _OWN, Symbol("Boundary error (px)"), 3),
}


def column(name: str) -> Column:
    """Describe a metric of `mfif.metrics`, or a score of `mfif.compare_filters`."""
    if name in _FILTER_SCORES:
        return _FILTER_SCORES[name]
    metric = describe(name)
    first, _, rest = name.removesuffix(f"_{metric.variant}").upper().partition("_")
    if rest == "ABF":
        symbol = Symbol(first, "", "AB/F", metric.variant)
    elif first == "MEF":
        symbol = Symbol(f"{first}-{rest}")
    else:
        symbol = Symbol(first, rest.replace("SUM", "sum"), "", metric.variant)
    return Column(name, metric.direction, metric.origin, symbol, 2 if name == "psnr" else 4)
