"""What a filter says about itself so that it can run tile by tile."""

import functools
import inspect
import math
from collections.abc import Callable, Mapping
from typing import ParamSpec, TypeVar

from mfif.core.source import is_lazy
from mfif.filters._inputs import Filter, Settings

P = ParamSpec("P")
R = TypeVar("R")


_REACHES: dict[Filter, Callable[..., float] | None] = {}


def tileable(
    reach: Callable[..., float] | None,
    from_whole: Callable[[tuple[int, ...], Settings], tuple[Settings, Filter | None]] | None = None,
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Make a filter work lazily on Dask and Zarr arrays.

    `reach` takes the filter's arguments by name, and returns how many pixels away one still counts. None
    says that the filter needs the whole image.

    `from_whole` is for defaults that depend on the whole image. It takes that image's shape and the settings,
    and returns the settings for a tile. If values matter too, it also returns the function to call in the
    filter's place, whose first argument is the whole guide's pixels on `sample_grid`.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(function)
        def dispatch(*args: P.args, **kwargs: P.kwargs) -> R:
            if not any(map(is_lazy, (*args[:1], kwargs.get("image"), kwargs.get("guide")))):
                return function(*args, **kwargs)
            from mfif.filters._lazy import LazyInputs

            call = inspect.signature(function).bind(*args, **kwargs)
            call.apply_defaults()
            inputs = LazyInputs(function, call.arguments)
            settings, sampled = inputs.settings, None
            if from_whole:
                settings, sampled = from_whole(inputs.image.shape, settings)
            return inputs.filtered(sampled or function, settings, margin(dispatch, settings), bool(sampled))

        _REACHES[dispatch] = reach
        return dispatch

    return decorate


def margin(function: Filter, settings: Mapping[str, object]) -> int:
    """Return the pixels that a filter needs around a tile with these settings, or raise if it needs all."""
    reach = _REACHES[function]
    if reach is None:
        raise ValueError(
            f"{function.__name__} cannot be run tile by tile, because it solves for the whole image at once; "
            "pass NumPy arrays, or use fast_global_smoother"
        )
    call = inspect.signature(function).bind_partial(**settings)
    call.apply_defaults()
    return math.ceil(reach(**call.arguments))
