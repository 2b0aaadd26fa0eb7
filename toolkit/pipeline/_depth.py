"""A smooth depth map from what a method found."""

from collections.abc import Sequence

import numpy as np

from mfif.fusion import Fused
from mfif.kernels.domain_transform.edge_aware import edge_aware
from mfif.kernels.fusion.evidence import enlarged
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.backend import CPU

SAME_SURFACE = 1.5  # In frames. A focus peak farther from the chosen frame belongs across an outline.
LEAST_TRUST = 0.01  # The weight of the depth that is filled in from around


def depth_map(parts: Sequence[Fused], count: int) -> Array:
    """Return the (H, W, len(parts)) depth in a stack of `count` frames, given results on the host."""
    return np.dstack([_depth(part) for part in parts]).clip(0, count - 1)


def _depth(fused: Fused) -> Array:
    """Average the best focus within the image's edges, weighted by confidence."""
    assert fused.index is not None
    assert fused.confidence is not None
    depth = fused.index.astype(np.float32)
    if fused.best_focus is not None:
        np.copyto(depth, fused.best_focus, where=abs(fused.best_focus - depth) < SAME_SURFACE)
    image, trust = np.ascontiguousarray(fused.image), fused.confidence**4 + np.float32(1e-9)
    sums = np.stack([depth * trust, trust])
    sums[0] += LEAST_TRUST * _filled(sums)
    sums[1] += LEAST_TRUST
    spread = float(CPU.sample(image).std(axis=(0, 1)).sum()) or 1.0
    sigmas, planes = (max(trust.size**0.5 / 200, 4.0), 4.0), sums[None, ..., None]
    edge_aware(CPU, planes, image[None, None], sigmas, 3, wang=False, scale=1 / spread, out=planes)
    return sums[0] / sums[1]


def _filled(sums: Array) -> Array:
    """Return the ratio of two planes, and where the second is small that of ever larger areas around."""
    if sums[0].size == 1:
        return sums[0] / sums[1]
    even = np.pad(sums, [(0, 0), *((0, length % 2) for length in sums.shape[1:])], "edge")
    rows = even[:, ::2] + even[:, 1::2]
    coarse = enlarged(CPU, _filled((rows[..., ::2] + rows[..., 1::2]) / 4), sums.shape[1:], 2)
    return (sums[0] + LEAST_TRUST * coarse) / (sums[1] + LEAST_TRUST)
