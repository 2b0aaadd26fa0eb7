"""The fusion methods, each imported when it is first used.

Method `name` is described by the record `METHOD` in module `_name`.
"""

import contextlib
import dataclasses
import importlib
import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeVar, cast

if TYPE_CHECKING:  # Listing the methods, as `mfif fuse --help` does, should not import Numba.
    from mfif.kernels.fusion.evidence import Candidates
    from mfif.kernels.runtime.arrays import Array

T = TypeVar("T")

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


class Workspace(contextlib.ExitStack):
    """Scratch memory that the runs on a stack's separate channels share. They never run at the same time."""

    def __init__(self) -> None:
        super().__init__()
        self._held: dict[object, object] = {}

    def hold(self, key: object, make: Callable[[], contextlib.AbstractContextManager[T]]) -> T:
        """Enter ``make()`` the first time that `key` is asked for, and keep it until this is closed."""
        if key not in self._held:
            self._held[key] = self.enter_context(make())
            self.callback(self._held.pop, key)
        return cast(T, self._held[key])


@dataclasses.dataclass(frozen=True)
class Request:
    """What the pipeline asks of any method."""

    maps: bool = False
    """Whether `index` and `confidence` are wanted. If not, a method may leave them None."""
    focus_channel: int | None = None
    """The one channel to decide on; None for all."""
    restore: bool | None = False
    """Whether `Fused.restorable` is wanted; None for where frames are blended."""
    workspace: Workspace = dataclasses.field(default_factory=Workspace)


class Restorable(NamedTuple):
    """What restoration works from, and what checks its result."""

    candidates: "Candidates"
    keep_detail: Callable[["Array", "Array"], None]
    """Takes the restored image and the composite, and gives the first back any texture that it has lost."""


@dataclasses.dataclass(frozen=True)
class Fused:
    """What a method returns, on the frames' backend."""

    image: "Array"
    """(H, W, C), in the frames' dtype."""
    index: "Array | None" = None
    """(H, W) int32: the `number` of the frame that gave the most to each pixel."""
    confidence: "Array | None" = None
    """(H, W) float32 from 0, where the frames look alike, to 1."""
    best_focus: "Array | None" = None
    """(H, W) float32: where between the frames the focus measure peaks, if the method knows."""
    restorable: Restorable | None = None
    """What restoration needs, if it was asked for."""

    def with_arrays(self, change: Callable[["Array"], "Array"]) -> "Fused":
        """Return this result with `change` applied to its image and to each of its maps."""
        index, confidence, best_focus = (
            None if x is None else change(x) for x in (self.index, self.confidence, self.best_focus)
        )
        return Fused(change(self.image), index, confidence, best_focus)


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
    restorable: bool = False
    """Whether it can gather what restoration needs."""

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
