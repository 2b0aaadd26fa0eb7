"""Numba's disk cache, made quick to load, safe between processes, and aware of edits to other modules."""

import contextlib
import functools
import hashlib
import inspect
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

log = logging.getLogger("mfif.compile")


class QuickCache(FunctionCache):
    """Loads machine code without preparing the compiler, which imports most of Numba and scipy.linalg.

    That would nearly double a short run. On a miss, the compiler prepares itself.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class _Entries:
    """Keeps each compilation in a file named after its key.

    Numba numbers them in an index instead. Two processes that compile at once can take the same number,
    and one is later handed the other's code.
    """

    def __init__(self, files: Any) -> None:
        self.files = files

    def _name(self, key: Any) -> str:
        digest = hashlib.sha256(repr((key, numba.__version__, self.files._version)).encode()).hexdigest()
        return self.files._index_name.removesuffix("nbi") + digest[:20] + ".nbc"

    def load(self, key: Any) -> Any:
        with contextlib.suppress(OSError):
            return self.files._load_data(self._name(key))

    def save(self, key: Any, data: Any) -> None:
        self.files._save_data(self._name(key), data)


def cached(dispatcher: Any, base: Any) -> Any:
    """Give a dispatcher Numba's disk cache `base`, made to notice edits to the modules that it uses."""

    class Cache(base):
        def __init__(self, function: Callable[..., Any]) -> None:
            super().__init__(function)
            self._cache_file: Any = _Entries(self._cache_file)

        def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
            return *super()._index_key(signature, codegen), _source_digest(self._py_func.__module__)

        def load_overload(self, signature: Any, context: Any) -> Any:
            compiled = super().load_overload(signature, context)
            if compiled is None:
                log.info("compiling %s", self._py_func.__name__)
            return compiled

        def save_overload(self, signature: Any, compiled: Any) -> None:
            with contextlib.suppress(OSError):  # A full disk costs only the next start's time.
                super().save_overload(signature, compiled)

    with contextlib.suppress(RuntimeError):  # No folder is writable: compile in every process.
        dispatcher._cache = Cache(dispatcher.py_func)
    return dispatcher


@functools.cache
def _source_digest(name: str) -> str:
    module = sys.modules[name]
    used = {
        value.__name__ if inspect.ismodule(value) else str(getattr(value, "__module__", ""))
        for value in vars(module).values()
    }
    digest = hashlib.sha256(Path(inspect.getfile(module)).read_bytes())
    for other in sorted(used - {name}):
        if other.startswith("mfif.kernels."):
            digest.update(_source_digest(other).encode())
    return digest.hexdigest()
