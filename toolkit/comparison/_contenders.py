"""What can take part in a comparison: a built-in method, a user's function, or a folder of results."""

import inspect
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from math import nan
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import mfif
from mfif.comparison._layouts import find_results
from mfif.comparison._scene import load
from mfif.io._paths import is_path
from mfif.kernels.runtime.jit import Array


class Outcome(NamedTuple):
    """What a contender made of one scene."""

    image: Any
    decisions: Any = None
    seconds: float = nan


Contender = Callable[[str, list[Array]], Outcome]


class Method:
    """A built-in method, timed once its kernels are ready."""

    def __init__(self, name: str, options: Mapping[str, Any], maps: bool) -> None:
        if name not in mfif.methods():
            raise ValueError(
                f"there is no method or folder {name!r}; choose from {', '.join(mfif.methods())}"
            )
        self.options = {**options, "method": name, "align": False, "full_output": maps}
        self.warm: set[Any] = set()

    def __call__(self, scene: str, frames: list[Array]) -> Outcome:
        kind = frames[0].dtype, frames[0].shape[2:], len(frames) > 2
        if kind not in self.warm:
            mfif.fuse([frame[:1024, :1024] for frame in frames[:3]], **self.options)
            self.warm.add(kind)
        return _timed(lambda: mfif.fuse(frames, **self.options))


class Function:
    """A user's ``function(frames)`` or ``function(a, b)``."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        try:
            inspect.signature(function).bind(None)
            self.spread = False
        except (TypeError, ValueError):  # It needs more arguments, or like a ufunc has no signature.
            self.spread = True

    def __call__(self, scene: str, frames: list[Array]) -> Outcome:
        # A function that works in place must not spoil the scores.
        copies = [frame.copy() for frame in frames]
        return _timed(lambda: self.function(*copies) if self.spread else self.function(copies))


class Folder:
    """Somebody else's fused images."""

    def __init__(self, folder: Any, scenes: Collection[str]) -> None:
        self.folder = Path(folder)
        self.files, self.unmatched = find_results(folder, scenes)
        if not self.files:
            raise ValueError(f"no image in {folder} is named after a scene, such as {next(iter(scenes))}.png")

    def __call__(self, scene: str, frames: list[Array]) -> Outcome:
        if scene not in self.files:
            raise FileNotFoundError(f"{self.folder} has no image, or more than one, named after this scene")
        return Outcome(load(self.files[scene], "")[1])


def _timed(call: Callable[[], Any]) -> Outcome:
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    if isinstance(result, mfif.Fusion):
        return Outcome(result.image, result.index, seconds)
    return Outcome(np.asarray(result), None, seconds)


def labelled(methods: Iterable[tuple[str | None, Any]]) -> dict[str, Any]:
    """Return methods by label, making up the labels that are None."""
    found = {}
    for label, method in methods:
        if label is None and is_path(method):
            label = Path(method).absolute().name
        if label is None and isinstance(method, tuple):
            label = " ".join([method[0], *(f"{name}={value}" for name, value in method[1].items())])
        label = label or getattr(method, "__name__", type(method).__name__)
        if label in found:
            raise ValueError(f"two methods are called {label!r}; give each a label of its own")
        found[label] = method
    return found


def by_label(methods: Any) -> dict[str, Any]:
    """Return the `methods` of `compare` as a dict."""
    if methods is None:
        methods = mfif.methods()
    if is_path(methods) or callable(methods):
        methods = [methods]
    if not isinstance(methods, Mapping):
        methods = labelled((None, method) for method in methods)
    if not methods:
        raise ValueError("methods is empty; pass at least one")
    return {str(label): method for label, method in methods.items()}


def is_folder(method: Any) -> bool:
    """Tell a folder of results from a method. A built-in name wins over a folder of that name."""
    return (
        method not in mfif.methods() and Path(method).is_dir() if isinstance(method, str) else is_path(method)
    )


def contender(method: Any, scenes: Collection[str], maps: bool) -> Contender:
    """Return what one of the `methods` of `compare` stands for."""
    if is_folder(method):
        return Folder(method, scenes)
    if callable(method):
        return Function(method)
    if isinstance(method, str):
        return Method(method, {}, maps)
    if isinstance(method, tuple):
        return Method(method[0], method[1], maps)
    raise TypeError(f"a method is {method!r}; pass a name, (name, options), a function or a folder")
