"""What a metric reads: one grey plane of each image, and what other metrics have worked out from them."""

import dataclasses
import functools
from collections.abc import Callable, Collection, Hashable
from typing import TypeVar, cast

import numpy as np

from mfif.kernels.runtime.arrays import Array

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Images:
    """The checked input of one call."""

    stack: Array
    """(N + 1, H, W) uint8: the sources, then the fused image."""
    truth: Array | None
    """(H, W) uint8."""
    wanted: Collection[str]
    """Every metric of this call, so that a pass over the images can serve all that need it."""
    known: dict[Hashable, object] = dataclasses.field(default_factory=dict)

    @property
    def fused(self) -> Array:
        """The fused image."""
        return self.stack[-1]


def shared(function: Callable[..., T]) -> Callable[..., T]:
    """Make ``function(images, *args)`` run once for each `Images`, however many metrics ask."""

    @functools.wraps(function)
    def remembered(images: Images, *args: Hashable) -> T:
        if (function, args) not in images.known:
            images.known[function, args] = function(images, *args)
        return cast(T, images.known[function, args])

    return remembered


def stretch(levels: Array, low: int, high: int) -> Array:
    """Spread `low`..`high` over 0..255, with halves rounded up. A constant image stays as it is."""
    if low == high:
        return levels.astype(np.float64)
    return np.floor((levels - float(low)) / (float(high) - float(low)) * 255 + 0.5)
