"""The decorator that registers a definition and its variants, and makes it a public function."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Literal, Protocol, TypedDict, Unpack, cast

from numpy.typing import ArrayLike

from mfif.metrics.levels import Colour
from mfif.metrics.scoring import METRICS, Direction, Metric, Score, score


class Facts(TypedDict, total=False):
    """The fields of `Metric` that have defaults."""

    direction: Direction
    reads: Literal["pair", "stack", "truth"]
    least_size: int
    default: bool


class Changes(TypedDict, total=False):
    """The fields of `Metric` in which a variant may differ."""

    paper: str
    range: tuple[float, float]
    toolbox: str
    reads: Literal["pair", "stack", "truth"]
    least_size: int


class MetricFunction(Protocol):
    """A metric's public function."""

    direction: Direction
    range: tuple[float, float]
    paper: str

    def __call__(
        self,
        a: ArrayLike,
        b: ArrayLike,
        fused: ArrayLike,
        *,
        variant: str | None = None,
        colour: Colour = "grey",
        data_range: float | None = None,
    ) -> float: ...


def metric(
    paper: str,
    range: tuple[float, float],
    toolbox: str,
    variants: dict[str, Changes] | None = None,
    **facts: Unpack[Facts],
) -> Callable[[Callable[..., Score]], MetricFunction]:
    """Register ``compute(images)``, or ``compute(images, variant="")`` if there are variants.

    The arguments are fields of `Metric`. `variants` holds, for each suffix, the fields that differ. The
    docstring of `compute` is that of the public function.
    """
    suffixes = variants or {}
    choices = f"Choose from {', '.join(map(repr, suffixes))}." if suffixes else "This metric has none."

    def define(compute: Callable[..., Score]) -> MetricFunction:
        name = compute.__name__
        base = METRICS[name] = Metric(name, paper, range, toolbox, compute, **facts)
        for suffix, changes in suffixes.items():
            full, bound = f"{name}_{suffix}", functools.partial(compute, variant=suffix)
            METRICS[full] = dataclasses.replace(
                base, name=full, compute=bound, default=False, variant=suffix, **changes
            )

        def function(
            a: ArrayLike,
            b: ArrayLike,
            fused: ArrayLike,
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
        function.__doc__ = compute.__doc__
        vars(function).update(direction=base.direction, range=range, paper=paper)
        return cast(MetricFunction, function)

    return define
