"""One scene of a data set, and its images in memory."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mfif import io
from mfif.io._paths import is_path
from mfif.kernels.runtime.jit import Array

Named = tuple[str, Array]


class Scene(NamedTuple):
    """Registered frames of one subject, as arrays or paths."""

    name: str
    sources: Sequence[Any]
    truth: Any = None
    """The image that is sharp everywhere, if there is one."""


def load(image: Any, name: str) -> Named:
    """Return an array or a file's pixels, with what messages call it: `name`, or else the path."""
    if is_path(image):
        return os.fspath(image), io.read_image(image, alpha=False)[0]
    return name, np.asarray(image)


def load_sources(sources: Any) -> list[Named]:
    """Load frames from arrays or files, or from the one folder or multi-page file that holds them all."""
    sources = [sources] if is_path(sources) else list(sources)
    if len(sources) == 1 and is_path(sources[0]):
        stack = io.open_stack(sources[0])
        return list(zip(stack.names, stack, strict=True))
    return [load(source, f"source {number}") for number, source in enumerate(sources)]
