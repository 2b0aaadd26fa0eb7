"""What the readers of instruments' own formats share."""

import contextlib
import functools
import importlib
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Generic, TypeVar

import numpy as np

from mfif.io._plane import Array

Handle = TypeVar("Handle")
_REOPEN_BYTES = 64 * 2**20  # What a library has mapped or cached would otherwise grow with the file.


def library(name: str, what: str) -> ModuleType:
    """Import the library that reads a format, or say what to install."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        remedy = "install mfif with its microscopy extra: pip install 'mfif[microscopy]'"
        raise ImportError(f"{what} files need {name.partition('.')[0]}; {remedy}") from error


class SharedFile(Generic[Handle]):
    """A file that stays open from frame to frame, since opening it reads the index of all its frames."""

    def __init__(
        self, opener: Callable[[Path], contextlib.AbstractContextManager[Handle]], path: Path
    ) -> None:
        self._opener, self._path = opener, path
        self._lock, self._closer = threading.Lock(), contextlib.ExitStack()
        self._handle: Handle | None = None
        self._bytes = 0
        weakref.finalize(self, self._closer.close)

    def __reduce__(self) -> tuple[object, ...]:
        return SharedFile, (self._opener, self._path)

    def decoder(self, read: Callable[..., Iterable[Array]], *arguments: object) -> Callable[[], Array]:
        """Return a `Plane`'s ``decode``. ``read(handle, *arguments)`` yields its channels as (H, W[, C])."""
        return functools.partial(self._decode, read, arguments)

    def _decode(self, read: Callable[..., Iterable[Array]], arguments: Sequence[object]) -> Array:
        with self._opened() as handle:
            pixels = np.dstack(list(read(handle, *arguments)))
            self._bytes += pixels.nbytes
        return pixels

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Handle]:
        with self._lock:
            if self._handle is None or self._bytes > _REOPEN_BYTES:
                self._handle, self._bytes = None, 0
                self._closer.close()
                self._handle = self._closer.enter_context(self._opener(self._path))
            yield self._handle
