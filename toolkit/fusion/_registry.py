"""The fusion methods, each imported when it is first used.

Method `name` is described by the record `METHOD` in module `_name`.
"""

import dataclasses
import importlib
import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # Listing the methods, as `mfif fuse --help` does, should not import Numba.
    from mfif.kernels.runtime.jit import Array

METHODS = (
    "ynet",
    "average",
    "max",
    "spatial_frequency",
    "lp",
    "dwt",
    "dtcwt",
    "nsct",
    "dct",
    "gff",
    "mwgf",
    "gfdf",
    "dsift",
    "quadtree",
    "ep",
)


@dataclasses.dataclass(frozen=True)
class Request:
    """What the pipeline asks of any method."""

    maps: bool = False
    """Whether `index` and `confidence` are wanted. If not, a method may leave them None."""
    focus_channel: int | None = None
    """The one channel to decide on; None for all."""
    workspace: dict[object, object] = dataclasses.field(default_factory=dict)
    """Scratch memory, shared by the runs on a stack's separate channels. They never run at the same time."""


@dataclasses.dataclass(frozen=True)
class Fused:
    """What a method returns, on the frames' backend."""

    image: "Array"
    """(H, W, C), in the frames' dtype."""
    index: "Array | None" = None
    """(H, W) int32: the `number` of the frame that gave the most to each pixel."""
    confidence: "Array | None" = None
    """(H, W) float32 from 0, where the frames look alike, to 1."""

    def with_arrays(self, change: Callable[["Array"], "Array"]) -> "Fused":
        """Return this result with `change` applied to its image and to each of its maps."""
        index, confidence = (None if x is None else change(x) for x in (self.index, self.confidence))
        return dataclasses.replace(self, image=change(self.image), index=index, confidence=confidence)


class Reach(NamedTuple):
    """How a method can be run tile by tile."""

    margin: int
    """The pixels that a tile needs on each side."""
    step: int = 1
    """The number that a tile's origin must be a multiple of."""
    levels: bool = True
    """Whether `Frame.levels` is needed, which costs one more pass over the frames."""


@dataclasses.dataclass(frozen=True)
class Method:
    """A way to fuse frames, and what the pipeline needs to know of it."""

    fuse: Callable[..., Fused]
    """``fuse(frames, request, *, option=default)``. The frames are checked and corrected. The first is the
    reference, and is valid everywhere."""
    reach: Callable[..., Reach] | None = None
    """Takes the same options. None if the method cannot be run tile by tile."""
    devices: tuple[str, ...] = ("cpu",)
    sized_options: Callable[[tuple[int, ...]], Mapping[str, object]] = lambda shape: {}
    """The defaults that depend on a whole frame's shape, which a tile cannot tell."""

    def check_options(self, name: str, options: Mapping[str, object]) -> None:
        """Raise for an option that method `name` does not have."""
        if not options:  # Reading a signature takes a tenth as long as fusing a small pair.
            return
        signature = inspect.getfullargspec(self.fuse)
        known = list(options) if signature.varkw else signature.kwonlyargs
        for option in options:
            if option not in known:
                raise TypeError(
                    f"method {name} has no option {option!r}; it has {', '.join(known) or 'none'}"
                )


def methods() -> tuple[str, ...]:
    """Return the names that the `method` of `mfif.fuse` takes."""
    return METHODS


def find_method(name: str) -> Method:
    """Return the record behind a method's name."""
    if name not in METHODS:
        raise ValueError(f"method is {name!r}; choose from {', '.join(METHODS)}")
    return importlib.import_module(f"mfif.fusion._{name}").METHOD
