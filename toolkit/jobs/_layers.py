"""The result above the aligned frames, in one file for an image editor."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import mfif
from mfif.core.source import as_source
from mfif.io import Metadata, Stack, atomic_write


def check_layers_of(path: Path, stack: Stack, in_tiles: bool) -> None:
    """Raise unless a stack and its result can be written as layers."""
    if in_tiles:
        raise ValueError(f"cannot write {path}: layers need whole frames; leave --tiles out")
    if bits := stack.metadata(0).bits:
        raise ValueError(
            f"cannot write {path}: layers have 8 or 16 bits, and the frames {bits}; pass --bits 16"
        )
    mfif.io.check_layers(path, len(stack) + 1, stack.shape[1:], stack.dtype)


@contextlib.contextmanager
def saving_layers(path: Path, stack: Stack, fusion: "mfif.Fusion", metadata: Metadata) -> Iterator[None]:
    """Write the layers, which appear at `path` if the block ends well. Each frame is read once more."""
    names = [Path(name).name for name in stack.names]
    with atomic_write(path) as draft:
        mfif.io.write_layers(draft, fusion.image, metadata, [*names, "Fused"], _layers(stack, fusion))
        yield


def _layers(stack: Stack, fusion: "mfif.Fusion") -> Iterator["mfif.io.Layer"]:
    from mfif.alignment import corrected_frame

    source = as_source(stack)
    for record, transform in zip(fusion.report, fusion.transforms, strict=True):
        frame = corrected_frame(source, record, transform, fusion.image.shape[:2])
        yield mfif.io.Layer(frame.pixels, frame.valid)
    yield mfif.io.Layer(fusion.image)
