"""Two-scale fusion with guided filtering."""

from collections.abc import Iterator

import numpy as np

from mfif._arrays import positive, whole
from mfif._frames import Frame
from mfif.fusion._focus import grey, guided, patched, where_covered, white_level
from mfif.fusion._registry import Fused, Reach, Request
from mfif.fusion._streaming import Ranking
from mfif.kernels.jit import Array
from mfif.kernels.laplacian import laplacian_size
from mfif.kernels.layers import add_layers, merge_layers
from mfif.kernels.planes import from_planes, to_planes
from mfif.kernels.separable import box_mean, correlate

_BASE_WINDOW = 31
_LEAST_WEIGHT = 1e-6  # so that no pixel is left without any
_GAUSSIAN = np.exp(-(np.arange(-5, 6) ** 2) / (2 * 5**2))


def gff(
    frames: Iterator[Frame],
    request: Request,
    *,
    base_radius: int = 45,
    base_eps: float = 0.3,
    detail_radius: int = 7,
    detail_eps: float = 1e-6,
) -> Fused:
    """Split frames into a base and a detail layer, and weight each by a guided-filtered map of the sharpest.

    The options are those of the guided filter for each layer. All frames are held in memory, because the
    weights are filtered only once every frame has competed.

    S. Li, X. Kang and J. Hu, "Image fusion with guided filtering", IEEE Transactions on Image Processing
    22(7), 2013.
    """
    base = whole(base_radius, "base_radius"), positive(base_eps, "base_eps")
    detail = whole(detail_radius, "detail_radius"), positive(detail_eps, "detail_eps")
    stack = list(patched(frames))
    level = max(white_level(frame, request) for frame in stack)
    ranking = Ranking(stack[0], _saliency(grey(stack[0].pixels, request, level)))
    for frame in stack[1:]:
        ranking.add(frame, _saliency(grey(frame.pixels, request, level)))

    height, width, channels = stack[0].pixels.shape
    planes, bases, weights = (
        np.empty((count, height, width), np.float32) for count in (channels, channels, 2)
    )
    totals = np.zeros((2, channels + 1, height, width), np.float32)
    givers = None
    for frame in stack:
        guide, wins = grey(frame.pixels, request, level), (ranking.index == frame.number).view(np.uint8)
        for weight, settings in zip(weights, (base, detail), strict=True):
            where_covered(
                frame, np.clip(guided(wins, guide, *settings, weight), _LEAST_WEIGHT, 1, out=weight)
            )
        for plane, mean in zip(to_planes(frame.pixels, planes), bases, strict=True):
            box_mean(plane, _BASE_WINDOW, mean)
        add_layers(planes, bases, weights, totals)
        if request.maps:
            givers = givers or Ranking(frame, weights[1])
            givers.add(frame, weights[1])
    image = from_planes(merge_layers(totals, planes), frame.pixels.dtype)
    return Fused(image, givers.index, ranking.confidence()) if givers else Fused(image)


def reach(*, base_radius: int = 45, detail_radius: int = 7, **_: float) -> Reach:
    """A guided filter averages twice, over a map that has seen the saliency's window."""
    radius = max(whole(base_radius, "base_radius"), whole(detail_radius, "detail_radius"))
    return Reach(max(2 * radius + len(_GAUSSIAN) // 2 + 1, _BASE_WINDOW // 2))


def _saliency(plane: Array) -> Array:
    return correlate(laplacian_size(plane), _GAUSSIAN)
