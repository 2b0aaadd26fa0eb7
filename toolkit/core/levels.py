"""Where a frame's values lie, measured on the whole frame so that every tile of it agrees."""

from typing import Any, NamedTuple

import numpy as np

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.backend import sample_grid

_WHITE_SAMPLES = 64  # The rows and columns on which black and white are measured


class Levels(NamedTuple):
    """A few of a frame's values, which stand for all. The last axis of each array is the channels'."""

    sample: Array
    """The pixels on `sample_grid`."""
    coarse: Array
    """At most 64 × 64 pixels."""
    least: Array
    most: Array

    @classmethod
    def of(cls, image: Any) -> "Levels":
        """Measure an (H, W, C) image. The fields are lazy for a Dask array."""
        rows, columns = (-(-size // _WHITE_SAMPLES) for size in image.shape[:2])
        # Reducing whole rows first keeps NumPy's inner loop long.
        least = np.zeros(image.shape[2]) if image.dtype.kind == "u" else image.min(axis=0).min(axis=0)
        return cls(
            image[sample_grid(image.shape)], image[::rows, ::columns], least, image.max(axis=0).max(axis=0)
        )

    def channel(self, number: int | None) -> "Levels":
        """Return the levels of one channel, or with None of all."""
        return self if number is None else Levels(*(values[..., number, None] for values in self))

    def span(self) -> float:
        """Return the distance from the 0.1st percentile to the 99.9th, which hot pixels cannot raise."""
        # NumPy sorts 32-bit and 64-bit numbers with vector instructions, and 8-bit ones without.
        values = np.sort(self.coarse.astype(np.result_type(self.coarse, np.float32)), axis=None)
        skipped = values.size // 1000
        black, white = float(values[skipped]), float(values[-1 - skipped])
        # The bounds keep squares within float32 where an image is flat, or flat but for a few spots.
        least, most = float(self.least.min()), float(self.most.max())
        return max(
            white - black, (most - black) / 1e3, max(-least, most) / 1e6, float(np.finfo(np.float32).tiny)
        )
