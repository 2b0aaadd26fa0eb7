"""A smooth depth map from what a method found."""

from collections.abc import Sequence

import numpy as np

from mfif.fusion import Fused
from mfif.kernels.domain_transform.edge_aware import edge_aware
from mfif.kernels.runtime.backend import CPU
from mfif.kernels.runtime.jit import Array


def depth_map(parts: Sequence[Fused], count: int) -> Array:
    """Return the (H, W, len(parts)) depth in a stack of `count` frames, given results on the host."""
    return np.dstack([_smoothed_index(part) for part in parts]).clip(0, count - 1)


def _smoothed_index(fused: Fused) -> Array:
    """Average the index within the image's edges, weighted by confidence."""
    assert fused.index is not None
    assert fused.confidence is not None
    image, trust = np.ascontiguousarray(fused.image), fused.confidence**4 + np.float32(1e-4)
    spread = float(CPU.sample(image).std(axis=(0, 1)).sum()) or 1.0
    sums = np.stack([fused.index.astype(np.float32) * trust, trust])[None, ..., None]
    sigmas = max(trust.size**0.5 / 100, 2.0), 2.0
    edge_aware(CPU, sums, image[None, None], sigmas, 3, wang=False, scale=1 / spread, out=sums)
    return sums[0, 0, ..., 0] / sums[0, 1, ..., 0]
