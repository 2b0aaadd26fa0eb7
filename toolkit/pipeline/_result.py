"""What `mfif.fuse` returns with ``full_output=True``."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mfif.core.report import FrameRecord
from mfif.kernels.runtime.arrays import Array


@dataclasses.dataclass(frozen=True)
class Fusion:
    """A fused image, with how it was made.

    The maps are (H, W). Where channels were fused one by one, they have the image's shape. For several
    stacks in one array, they keep its other axes, and `transforms` and `report` have those first.
    """

    image: Any
    """The result, with a frame's shape and dtype."""
    index: Any
    """int32: the frame that gave the most to each pixel."""
    confidence: Any
    """float32 from 0, where the frames look alike, to 1, where one is clearly the sharpest."""
    transforms: Array
    """(N, 3, 3): for each frame, the matrix that takes (x, y, 1) in the result to that frame."""
    report: Sequence[FrameRecord]
    """For each frame: what was measured, what was done and why, and its share of the result."""
    make_depth: Callable[[], Array] = dataclasses.field(repr=False)

    def depth(self) -> Array:
        """Return the depth at each pixel in frame units, as float32.

        It lies between frames where the best focus does. Bare regions take the depth of the detail around.
        """
        return self.make_depth()

    def with_arrays(self, change: Callable[[Any], Any]) -> "Fusion":
        """Return this result with `change` applied to its image and to each of its maps."""
        image, index, confidence = map(change, (self.image, self.index, self.confidence))
        depth = functools.partial(_changed, change, self.make_depth)
        return dataclasses.replace(self, image=image, index=index, confidence=confidence, make_depth=depth)


def _changed(change: Callable[[Array], Array], make: Callable[[], Array]) -> Array:
    return change(make())


def with_shares(records: Sequence[FrameRecord], index: Array) -> tuple[FrameRecord, ...]:
    """Return the records with each frame's share of a NumPy `index` map."""
    counts = sum(np.bincount(band.ravel(), minlength=len(records)) for band in np.array_split(index, 16))
    shares = np.divide(counts, index.size)
    return tuple(dataclasses.replace(record, share=float(shares[record.number])) for record in records)
