"""Retouching as a step of a job: a file says which frame to take where."""

from pathlib import Path

import mfif
from mfif.io import Stack
from mfif.kernels.runtime.arrays import Array


def checked_choice(path: Path, stack: Stack, *, cropped: bool, in_tiles: bool) -> Array:
    """Return the map in a file, or raise if it can be seen not to fit the stack's result."""
    if in_tiles:
        raise ValueError(f"cannot retouch from {path}: that needs whole frames; leave --tiles out")
    choice = mfif.retouching.read_choice(path, len(stack))
    (rows, columns), (height, width) = choice.shape[:2], stack.shape[1:3]
    if not cropped and (rows, columns) != (height, width):
        raise ValueError(
            f"{path} is {columns} × {rows}, but the result is {width} × {height}; they must match"
        )
    return choice
