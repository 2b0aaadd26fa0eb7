"""A focus measure refined by any one of the edge-preserving filters."""

import inspect
from collections.abc import Callable, Iterator

from mfif import filters
from mfif.core.frames import Frame
from mfif.filters.tiles import margin
from mfif.fusion._registry import Fused, Method, Reach, Request
from mfif.fusion._streaming import select
from mfif.kernels.fusion.laplacian import laplacian_size
from mfif.kernels.runtime.arrays import Array

# Chosen on simulated pairs: the most right decisions among the settings within 1 dB of a filter's best PSNR.
SETTINGS: dict[str, dict[str, object]] = {
    "bilateral": {"sigma_s": 4, "sigma_r": 0.1},
    "domain_transform": {"sigma_s": 8, "sigma_r": 0.2},
    "edge_aware": {"sigma_s": 8, "sigma_r": 0.1},
    "fast_global_smoother": {"strength": 15, "sigma_r": 0.03},
    "guided": {"radius": 5, "eps": 0.01},
    "l0_smoothing": {"strength": 0.005},
    "perona_malik": {"sigma_r": 0.1, "iterations": 50},
    "rolling_guidance": {"sigma_s": 5, "sigma_r": 0.1},
    "total_variation": {"strength": 0.5},
    "weighted_least_squares": {"strength": 0.5},
}


def ep(frames: Iterator[Frame], request: Request, *, filter: str = "guided", **settings: object) -> Fused:
    """Copy each pixel from the frame with the largest modified Laplacian, after `filter` has smoothed it.

    `filter` names a function in `mfif.filters`. If that takes a guide, the frame is the guide. `settings` are
    its arguments, and replace those in `SETTINGS`.

    The measure is from S. K. Nayar and Y. Nakagawa, "Shape from focus", IEEE TPAMI 16(8), 1994.
    """
    function, arguments = _bind(filter, settings)

    def score(grey: Array) -> Array:
        guide = {"guide": grey} if "guide" in inspect.signature(function).parameters else {}
        return function(laplacian_size(grey, modified=True), **guide, **arguments)

    return select(frames, request, score)


def reach(*, filter: str = "guided", **settings: object) -> Reach:
    """The filter's own margin, and one pixel for the Laplacian."""
    return Reach(1 + margin(*_bind(filter, settings)))


def _bind(name: str, settings: dict[str, object]) -> tuple[Callable[..., Array], dict[str, object]]:
    """Return a filter, and the values of its own parameters."""
    if name not in dir(filters):
        raise ValueError(f"filter is {name!r}; choose from {', '.join(dir(filters))}")
    function = getattr(filters, name)
    parameters = inspect.signature(function).parameters.values()
    own = {
        p.name: p.default for p in parameters if p.name not in ("image", "guide", "channel_axis", "device")
    }
    if unknown := settings.keys() - own:
        raise TypeError(f"filter {name} has no option {min(unknown)!r}; it takes {', '.join(own)}")
    return function, own | SETTINGS.get(name, {}) | settings


METHOD = Method(ep, reach)
