"""The record, in each result's software tag, of the frames and options that made it."""

import hashlib
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from mfif.io import Stack, is_zarr

# To read every byte again would take as long as fusing. Samples tell other frames; times tell edited ones.
_SAMPLES, _SAMPLE_BYTES = 8, 8192
_TAG = re.compile(r" record-1 ([0-9a-f]{16}) ([0-9a-f]{8})$")


class Fingerprint(NamedTuple):
    """Digests of a file or a Zarr store."""

    content: str
    """Of its size and of samples from all along it."""
    modified: str
    """Of the time at which it last changed."""


class Record(NamedTuple):
    """Digests by which a later run tells whether it would do the same job."""

    recipe: str
    """Of the options, and of the frames' content and order."""
    modified: str
    """Of the times at which the frames' files last changed."""

    @classmethod
    def of(
        cls, stack: Stack, options: Mapping[str, object], examine: Callable[[Path], Fingerprint]
    ) -> "Record":
        """Return the record of fusing `stack`. An option that is a path stands for that file's content."""
        chosen = sorted(
            (name, _digest(value.read_bytes()) if isinstance(value, Path) and value.is_file() else str(value))
            for name, value in options.items()
            if value is not None
        )
        files = [
            examine(path) for path in (*dict.fromkeys(stack.paths), *sorted(stack.inputs - {*stack.paths}))
        ]
        parts = [name.removeprefix(str(path)) for name, path in zip(stack.names, stack.paths, strict=True)]
        recipe = _digest(chosen, stack.shape, str(stack.dtype), parts, [file.content for file in files])
        return cls(recipe[:16], _digest([file.modified for file in files])[:8])

    @classmethod
    def in_tag(cls, software: str) -> "Record | None":
        """Return the record in a result's software tag, or None if it has none."""
        found = _TAG.search(software)
        return cls(*found.groups()) if found else None

    def __str__(self) -> str:
        return f"record-1 {self.recipe} {self.modified}"


def fingerprint(path: Path) -> Fingerprint:
    """Examine a file, or the files of a Zarr store."""
    files = sorted(path.rglob("*")) if is_zarr(path) else [path]
    facts = {file: file.stat() for file in files if file.is_file()}
    samples = []
    for file in list(facts)[:: -(-len(facts) // _SAMPLES) or 1]:
        last = max(facts[file].st_size - _SAMPLE_BYTES, 0)
        with file.open("rb") as opened:
            for start in sorted({last * number // (_SAMPLES - 1) for number in range(_SAMPLES)}):
                opened.seek(start)
                samples.append(opened.read(_SAMPLE_BYTES))
    sizes, times = [fact.st_size for fact in facts.values()], [fact.st_mtime_ns for fact in facts.values()]
    return Fingerprint(_digest(sizes, *samples), _digest(times))


def _digest(*values: object) -> str:
    digest = hashlib.sha256()
    for value in values:
        digest.update(value if isinstance(value, bytes) else ascii(value).encode())
    return digest.hexdigest()
