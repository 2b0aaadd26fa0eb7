"""Compiled kernels on disk: what names an entry, and how a damaged one is noticed."""

import contextlib
import functools
import hashlib
import inspect
import uuid
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import numpy as np

_DIGEST_SIZE = 32
_PLAIN = int | float | complex | str | bytes | range | slice | Enum | np.generic | np.dtype | None


class Entries:
    """A folder with a file for each compilation of a function, named after its key.

    Numba numbers them in an index instead. Two processes that compile at once can take the same number,
    and one is later handed the other's code.
    """

    def __init__(self, folder: Path, function: str) -> None:
        self.folder, self.function = folder, function

    def path(self, key: str) -> Path:
        """Return the file for `key`."""
        return self.folder / f"{self.function}.{hashlib.sha256(key.encode()).hexdigest()[:20]}.nbc"

    def read(self, key: str) -> bytes | None:
        """Return what was written under `key`, or None if it is missing or differs in any way."""
        try:
            stored = self.path(key).read_bytes()
        except OSError:
            return None
        content = stored[_DIGEST_SIZE:]
        return content if stored[:_DIGEST_SIZE] == _checksum(key, content) else None

    def write(self, key: str, content: bytes) -> None:
        """Replace the entry at once. A failure, such as a full disk, costs only the next start's time."""
        draft = self.folder / f"{uuid.uuid4().hex[:16]}.tmp"
        try:
            with contextlib.suppress(OSError):
                draft.write_bytes(_checksum(key, content) + content)
                draft.replace(self.path(key))
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()


def fingerprint(*roots: object) -> str:
    """Return a digest of the `description`."""
    return hashlib.sha256(repr(description(*roots)).encode()).hexdigest()


def description(*roots: object) -> list[object]:
    """Describe functions with all the functions, classes and constants of this package that they can reach.

    It reads the objects that the compiler will read, not their source files, which may have changed since.
    """
    homes = {"mfif", *(_package(root) for root in roots if callable(root))}
    seen: dict[int, object] = {}

    def describe(value: object) -> Iterator[object]:
        if isinstance(value, _PLAIN):
            yield type(value).__name__, value
        elif isinstance(value, np.ndarray):
            yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
        elif isinstance(value, set | frozenset):
            yield sorted(map(repr, value))
        elif isinstance(value, tuple | list | dict):
            yield type(value).__name__, getattr(value, "_fields", None), len(value)
            for item in value.items() if isinstance(value, dict) else value:
                yield from describe(item)
        else:
            yield _package(value), getattr(value, "__name__", type(value).__name__)
            if id(value) not in seen:
                seen[id(value)] = value
                for part in _parts(value, homes):
                    yield from describe(part)

    return list(describe(roots))


def _package(value: object) -> str:
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return str(module).partition(".")[0]


def _parts(value: object, homes: set[str]) -> Iterator[object]:
    """Yield what the behaviour of a function, a class or a decorated function depends on."""
    if _package(value) not in homes:
        return
    if isinstance(value, type):
        yield getattr(value, "_fields", None)
        yield from (member for member in vars(value).values() if inspect.isfunction(member))
    elif isinstance(value, FunctionType):
        digest, names = _code(value.__code__)
        yield digest, value.__defaults__, value.__kwdefaults__
        used = [value.__globals__[name] for name in names if name in value.__globals__]
        used += [cell.cell_contents for cell in value.__closure__ or ()]
        yield from used
        yield getattr(value, "__wrapped__", None)
        for module in used:
            if isinstance(module, ModuleType) and _package(module) in homes:
                yield from (vars(module)[name] for name in names if name in vars(module))
    elif hasattr(value, "__wrapped__"):
        yield value.__wrapped__
        yield getattr(value, "options", None)


@functools.cache
def _code(code: CodeType) -> tuple[bytes, tuple[str, ...]]:
    """Return a digest of some code and the code nested in it, and the names that it uses."""
    names, constants = list(code.co_names), []
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            constant, nested = _code(constant)
            names += nested
        constants.append(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant)
    layout = code.co_code, code.co_exceptiontable, code.co_varnames, code.co_argcount, names, constants
    return hashlib.sha256(repr(layout).encode()).digest(), tuple(dict.fromkeys(names))
