"""What can take part in a comparison: a built-in method, a user's function, or a folder of results."""

import functools
import inspect
import os
import time
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from math import nan
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

import mfif
from mfif.comparison._published import Results, is_pattern, labelled_results
from mfif.comparison.scene import load
from mfif.io import StrPath
from mfif.kernels.runtime.arrays import Array

T = TypeVar("T")
MethodEntry = StrPath | Results | tuple[str, Mapping[str, object]] | Callable[..., object]
"""One of the `methods` of `compare`."""


class Outcome(NamedTuple):
    """What a contender made of one scene."""

    image: Array
    decisions: Array | None = None
    seconds: float = nan


Contender = Callable[[str, list[Array]], Outcome]


class Method:
    """A built-in method, timed once its kernels are ready."""

    def __init__(self, name: str, options: Mapping[str, object], maps: bool) -> None:
        if name not in mfif.methods():
            raise ValueError(
                f"there is no method or folder {name!r}; choose from {', '.join(mfif.methods())}"
            )
        fuse: Callable[..., object] = mfif.fuse
        self.fuse = functools.partial(
            fuse, **{**options, "method": name, "align": False, "full_output": maps}
        )
        self.warm: set[Hashable] = set()

    def __call__(self, scene: str, frames: list[Array]) -> Outcome:
        kind = frames[0].dtype, frames[0].shape[2:], len(frames) > 2
        if kind not in self.warm:
            self.fuse([frame[:1024, :1024] for frame in frames[:3]])
            self.warm.add(kind)
        return timed(lambda: self.fuse(frames))


class Function:
    """A user's ``function(frames)`` or ``function(a, b)``."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.function = function
        try:
            inspect.signature(function).bind(None)
            self.spread = False
        except (TypeError, ValueError):  # It needs more arguments, or like a ufunc has no signature.
            self.spread = True

    def __call__(self, scene: str, frames: list[Array]) -> Outcome:
        # A function that works in place must not spoil the scores.
        copies = [frame.copy() for frame in frames]
        return timed(lambda: self.function(*copies) if self.spread else self.function(copies))


class Folder:
    """Somebody else's fused images."""

    def __init__(self, results: Results, scenes: Collection[str]) -> None:
        self.results = results
        self.files, self.unmatched = results.match(scenes)
        if not self.files:
            raise ValueError(
                f"no image in {results} is named after a scene, such as {next(iter(scenes))}.png"
            )

    def __call__(self, scene: str, frames: list[Array]) -> Outcome:
        if scene not in self.files:
            raise FileNotFoundError(f"{self.results} has no image, or more than one, named after this scene")
        return Outcome(load(self.files[scene], "")[1])


def timed(call: Callable[[], object]) -> Outcome:
    """Return the image that a call makes, with its time."""
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    if isinstance(result, mfif.Fusion):
        return Outcome(result.image, result.index, seconds)
    return Outcome(np.asarray(result), None, seconds)


def label_of(entry: object) -> str:
    """Make up a label for a name, a function, or one of those with options."""
    if isinstance(entry, tuple):
        return " ".join([label_of(entry[0]), *(f"{name}={value}" for name, value in entry[1].items())])
    return entry if isinstance(entry, str) else getattr(entry, "__name__", type(entry).__name__)


def labelled(entries: Iterable[tuple[str | None, T]]) -> dict[str, T]:
    """Return entries by label, making up the labels that are None."""
    found = {}
    for given, entry in entries:
        label = given or (entry.label if isinstance(entry, Results) else label_of(entry))
        if label in found:
            raise ValueError(f"two methods are called {label!r}; give each a label of its own")
        found[label] = entry
    return found


def with_labels(entries: object) -> list[tuple[str | None, object]]:
    """Return one entry, several or a mapping of them as pairs of a label, or None, and an entry."""
    if isinstance(entries, Mapping):
        return [(str(label), entry) for label, entry in entries.items()]
    with_options = isinstance(entries, tuple) and len(entries) == 2 and isinstance(entries[1], Mapping)
    if with_options or isinstance(entries, str) or not isinstance(entries, Iterable):
        return [(None, entries)]
    return [(None, entry) for entry in entries]


def by_label(
    methods: MethodEntry | Iterable[MethodEntry] | Mapping[str, MethodEntry] | None,
) -> dict[str, object]:
    """Return the `methods` of `compare` as a dict, with `Results` for its folders and patterns."""
    entries: list[tuple[str | None, object]] = []
    for label, method in with_labels(mfif.methods() if methods is None else methods):
        if isinstance(method, os.PathLike) or (isinstance(method, str) and _names_files(method)):
            entries += labelled_results(label, method)
        else:
            entries.append((label, method))
    if not entries:
        raise ValueError("methods is empty; pass at least one")
    return labelled(entries)


def _names_files(text: str) -> bool:
    """A built-in name wins over a folder of that name."""
    return text not in mfif.methods() and (Path(text).is_dir() or is_pattern(text))


def contender(method: object, scenes: Collection[str], maps: bool) -> Contender:
    """Return what one of the `methods` of `compare` stands for."""
    if isinstance(method, Results):
        return Folder(method, scenes)
    if callable(method):
        return Function(method)
    if isinstance(method, str):
        return Method(method, {}, maps)
    if isinstance(method, tuple):
        return Method(method[0], method[1], maps)
    raise TypeError(f"a method is {method!r}; pass a name, (name, options), a function or a folder")
