"""The decorator that registers a definition and its variants, and makes it a public function."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any, Protocol, cast

from mfif.metrics._evaluate import METRICS, Direction, Metric, score
from mfif.metrics._levels import Colour

_DOCSTRING = """{summary}

Parameters
----------
a, b, fused : array, (H, W) or (H, W, C)
    The two sources, and their fusion.
variant : str, optional
    A rival definition that also appears in print. {variants}
colour : {{"grey", "channels"}}
    Convert RGB to 8-bit grey as MATLAB does, or score each channel and average.
data_range : float, optional
    The value of white in the images that are not uint8. Floats within 0..1 need none.

Returns
-------
float
    From {m.range[0]} to {m.range[1]}, and {m.direction} is better. NaN where the definition comes to 0/0.

References
----------
{m.paper}.

Examples
--------
>>> import numpy as np
>>> from mfif.metrics import {m.name}
>>> a, b = np.random.default_rng(0).random((2, 64, 64))
>>> score = {m.name}(a, b, (a + b) / 2)
"""


class MetricFunction(Protocol):
    """A metric's public function."""

    direction: Direction
    range: tuple[float, float]
    paper: str

    def __call__(
        self,
        a: Any,
        b: Any,
        fused: Any,
        *,
        variant: str | None = None,
        colour: Colour = "grey",
        data_range: float | None = None,
    ) -> float: ...


def metric(
    paper: str, range: tuple[float, float], toolbox: str, variants: dict[str, Any] | None = None, **facts: Any
) -> Callable[[Callable[..., Any]], MetricFunction]:
    """Register ``compute(images)``, or ``compute(images, variant="")`` if there are variants.

    The arguments are fields of `Metric`. `variants` holds, for each suffix, the fields that differ.
    """
    suffixes = variants or {}
    choices = f"Choose from {', '.join(map(repr, suffixes))}." if suffixes else "This metric has none."

    def define(compute: Callable[..., Any]) -> MetricFunction:
        name = compute.__name__
        base = METRICS[name] = Metric(name, paper, range, toolbox, compute, **facts)
        for suffix, changes in suffixes.items():
            full, bound = f"{name}_{suffix}", functools.partial(compute, variant=suffix)
            METRICS[full] = dataclasses.replace(base, name=full, compute=bound, default=False, **changes)

        def function(
            a: Any,
            b: Any,
            fused: Any,
            *,
            variant: str | None = None,
            colour: Colour = "grey",
            data_range: float | None = None,
        ) -> float:
            if variant is not None and variant not in suffixes:
                raise ValueError(f"{name} has no variant {variant!r}. {choices}")
            full = f"{name}_{variant}" if variant else name
            return score([("a", a), ("b", b)], ("fused", fused), [full], None, colour, data_range)[full]

        function.__name__ = function.__qualname__ = name
        function.__module__ = compute.__module__
        function.__doc__ = _DOCSTRING.format(summary=inspect.getdoc(compute), variants=choices, m=base)
        vars(function).update(direction=base.direction, range=range, paper=paper)
        return cast(MetricFunction, function)

    return define
