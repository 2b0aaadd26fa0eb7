"""Guided-filter-based focus region detection."""

from collections.abc import Iterator

import numpy as np

from mfif.core.arrays import positive, whole
from mfif.core.frames import Frame
from mfif.fusion._focus import guided
from mfif.fusion._registry import Fused, Method, Request
from mfif.fusion._streaming import fold
from mfif.kernels.filters.separable import box_mean
from mfif.kernels.fusion.blending import blend
from mfif.kernels.fusion.regions import drop_specks_evenly
from mfif.kernels.runtime.jit import Array

_SMALLEST_REGION = 0.01


def gfdf(
    frames: Iterator[Frame], request: Request, *, window: int = 7, radius: int = 5, eps: float = 0.3
) -> Fused:
    """Choose the frame with more detail, drop regions under 1% of the image, and soften the boundary.

    Detail is the distance from the mean over `window` × `window` pixels. `radius` and `eps` belong to the
    guided filter that smooths first the detail and then the decision.

    X. Qiu, M. Li, L. Zhang and X. Yuan, "Guided filter-based multi-focus image fusion through focus region
    detection", Signal Processing: Image Communication 72, 2019.
    """
    window, radius, eps = whole(window, "window", 2), whole(radius, "radius"), positive(eps, "eps")

    def focus(plane: Array) -> Array:
        detail = box_mean(plane, window)
        detail -= plane
        return guided(np.abs(detail, out=detail), plane, radius, eps)

    def rule(first: Array, second: Array) -> tuple[Array, Array, Array]:
        scores = focus(first), focus(second)
        decision = drop_specks_evenly(scores[1] > scores[0], _SMALLEST_REGION * first.size)
        draft = first[..., None]
        blend(draft, second[..., None], decision, draft)
        return guided(decision, first, radius, eps), *scores

    return fold(frames, request, rule)


METHOD = Method(gfdf)
