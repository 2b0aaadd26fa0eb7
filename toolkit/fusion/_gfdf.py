"""Guided-filter-based focus region detection."""

from collections.abc import Iterator

import numpy as np

from mfif.core.arrays import positive, whole
from mfif.core.frames import Frame
from mfif.fusion._focus import guided
from mfif.fusion._registry import Fused, Method, Request
from mfif.fusion._streaming import Focus, fold
from mfif.kernels.filters.separable import box_mean
from mfif.kernels.fusion.blending import blend
from mfif.kernels.fusion.regions import drop_specks_evenly
from mfif.kernels.runtime.arrays import Array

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

    def measure(grey: Array) -> Focus:
        detail = box_mean(grey, window)
        detail -= grey
        return Focus([guided(np.abs(detail, out=detail), grey, radius, eps)], grey)

    def weigh(old: Focus, new: Focus) -> Array:
        decision = drop_specks_evenly(new.scores[0] > old.scores[0], _SMALLEST_REGION * new.features.size)
        draft = np.empty_like(decision)
        blend(old.features[..., None], new.features[..., None], decision, draft[..., None])
        return guided(decision, draft, radius, eps)

    return fold(frames, request, measure, weigh)


METHOD = Method(gfdf)
