"""Two-scale fusion with guided filtering."""

import itertools
from collections.abc import Iterator

import numpy as np

from mfif.core.arrays import positive, whole
from mfif.core.frames import Frame
from mfif.fusion._focus import grey, guided, patched, value_span, where_covered
from mfif.fusion._registry import Fused, Method, Reach, Request
from mfif.fusion._streaming import Ranking
from mfif.kernels.filters.separable import correlate
from mfif.kernels.fusion.laplacian import laplacian_size
from mfif.kernels.fusion.two_scale import merge_layers
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.threads import parallel

_BASE_RADIUS = 15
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
    span = max(value_span(frame, request) for frame in stack)
    ranking = _compete(stack, request, span)
    weights = np.empty((len(stack), 2, *ranking.best.shape), np.uint16)

    def weigh(start: int, stop: int) -> None:
        for frame, pair in zip(stack[start:stop], weights[start:stop], strict=True):
            wins = ranking.leads(frame, np.uint16(65535))
            # A plane of integers guides as it is, in its own units.
            plain = frame.pixels.shape[2] == 1 and frame.pixels.dtype.kind == "u"
            guide, unit = (frame.pixels, span) if plain else (grey(frame.pixels, request, span), 1)
            for weight, (radius, eps) in zip(pair, (base, detail), strict=True):
                where_covered(frame, guided(wins, guide, radius, eps * unit**2, weight))

    parallel(weigh, len(stack), cost=ranking.best.size)
    image = merge_layers([frame.pixels for frame in stack], weights, _BASE_RADIUS)
    if not request.maps:
        return Fused(image)
    numbers = np.array([frame.number for frame in stack], np.int32)
    return Fused(image, numbers[weights[:, 1].argmax(axis=0)], ranking.confidence())


def reach(*, base_radius: int = 45, detail_radius: int = 7, **_: float) -> Reach:
    """A guided filter averages twice, over a map that has seen the saliency's window."""
    radius = max(whole(base_radius, "base_radius"), whole(detail_radius, "detail_radius"))
    return Reach(max(2 * radius + len(_GAUSSIAN) // 2 + 1, _BASE_RADIUS))


def _compete(stack: list[Frame], request: Request, span: float) -> Ranking:
    """Rank the frames by their smoothed |Laplacian|."""

    def saliencies(start: int, stop: int) -> list[Array]:
        planes = (grey(frame.pixels, request, span) for frame in stack[start:stop])
        return [correlate(laplacian_size(plane), _GAUSSIAN) for plane in planes]

    scores = itertools.chain(*parallel(saliencies, len(stack), cost=stack[0].pixels.size))
    ranking = Ranking(stack[0], next(scores))
    for frame, score in zip(stack[1:], scores, strict=True):
        ranking.add(frame, score)
    return ranking


METHOD = Method(gff, reach)
