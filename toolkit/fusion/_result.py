"""What `mfif.fuse` returns with ``full_output=True``."""

from typing import Any, NamedTuple

import numpy as np

from mfif.kernels.backend import CPU, choose_backend
from mfif.kernels.edge_aware import edge_aware
from mfif.kernels.jit import Array


class Fusion(NamedTuple):
    """A fused image, with how it was made."""

    image: Any
    """The result, with a frame's shape and dtype."""
    index: Any
    """(H, W) int32: the frame that gave the most to each pixel."""
    confidence: Any
    """(H, W) float32 from 0, where the frames look alike, to 1."""
    transforms: Array
    """(N, 3, 3): for each frame, the matrix that takes (x, y, 1) in the result to that frame."""

    def depth(self) -> Array:
        """Return a smooth (H, W) float32 depth map in frame units, as a NumPy array.

        `index` is averaged within the image's edges, weighted by `confidence`, so bare regions take
        the depth of the detail around them.
        """
        backend = choose_backend(None, self.image)
        image, index, confidence = (backend.to_host(backend.put(array)) for array in self[:3])
        image, trust = CPU.put_image(image, 2 if image.ndim == 3 else None), confidence**4 + np.float32(1e-4)
        spread = float(CPU.sample(image).std(axis=(0, 1)).sum()) or 1.0
        sums = np.stack([index.astype(np.float32) * trust, trust])[None, ..., None]
        sigmas = max(index.size**0.5 / 100, 2.0), 2.0
        edge_aware(CPU, sums, image[None, None], sigmas, 3, wang=False, scale=1 / spread, out=sums)
        return np.clip(sums[0, 0, ..., 0] / sums[0, 1, ..., 0], 0, len(self.transforms) - 1)
