"""The fusion methods, each imported when it is first used.

Method `name` is the function `name` in module `_name`::

    def name(frames: Iterator[Frame], request: Request, *, option=default) -> Fused

The frames are checked and aligned. The first is the reference, and covers every pixel. A method that can
be run tile by tile also has, in its module, with the same options::

    def reach(*, option=default) -> Reach
"""

import importlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

METHODS = (
    "ynet",
    "average",
    "spatial_frequency",
    "lp",
    "dwt",
    "dtcwt",
    "gff",
    "gfdf",
    "dsift",
    "quadtree",
    "ep",
)
CUDA_METHODS = ("ynet",)


class Request(NamedTuple):
    """What the caller asks of any method."""

    maps: bool = False
    """Whether `index` and `confidence` are wanted. If not, a method may leave them None."""
    focus_channel: int | None = None
    """The one channel to decide on; None for all."""
    levels: Sequence[Any] | None = None
    """If the frames are one tile of larger ones, what was measured on each whole frame, by its `number`."""


class Fused(NamedTuple):
    """What a method returns."""

    image: Any
    """(H, W, C), in the frames' dtype."""
    index: Any = None
    """(H, W) int32: the `number` of the frame that gave the most to each pixel."""
    confidence: Any = None
    """(H, W) float32 from 0, where the frames look alike, to 1."""


class Reach(NamedTuple):
    """How a method can be run tile by tile."""

    margin: int
    """The pixels that a tile needs on each side."""
    step: int = 1
    """The number that a tile's origin must be a multiple of."""
    levels: bool = True
    """Whether `Request.levels` is needed, which costs one more pass over the frames."""


def methods() -> tuple[str, ...]:
    """Return the names that the `method` of `mfif.fuse` takes."""
    return METHODS


def find_method(name: str) -> Callable[..., Fused]:
    """Return the function behind a method's name."""
    if name not in METHODS:
        raise ValueError(f"method is {name!r}; choose from {', '.join(METHODS)}")
    return getattr(importlib.import_module(f"mfif.fusion._{name}"), name)
