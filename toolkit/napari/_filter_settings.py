"""The range of a slider for each setting of each filter. Nothing here needs napari or Qt."""

import inspect
import math
import typing
from collections.abc import Iterator
from typing import Literal, NamedTuple

from mfif import filters

NOT_SETTINGS = "image", "guide", "channel_axis", "device"


class Span(NamedTuple):
    """The useful values of a setting, for an image that spans 0 to 1."""

    low: float
    high: float
    start: float = 0
    """Where the slider begins, if the filter has no default."""
    power: int = 0
    """1 if the setting is a difference of values, and 2 if it is the square of one."""


SPANS = {
    "alpha": Span(0.5, 3),
    "eps": Span(1e-5, 1, 0.01, power=2),
    "iterations": Span(1, 10),
    "kappa": Span(1.1, 4),
    "radius": Span(1, 64, 8),
    "rate": Span(0.01, 0.25),
    "sigma_r": Span(0.003, 3, 0.1, power=1),
    "sigma_s": Span(1, 300, 20),
    "tolerance": Span(1e-6, 1e-2),
    # Time grows with the square of these two.
    "bilateral.sigma_s": Span(0.5, 16, 3),
    "rolling_guidance.sigma_s": Span(0.5, 16, 3),
    "fast_global_smoother.strength": Span(1, 30_000, 400),
    "fast_global_smoother.sigma_r": Span(0.003, 1, 0.03, power=1),
    "l0_smoothing.strength": Span(1e-4, 0.3, power=2),
    "perona_malik.iterations": Span(1, 200),
    "total_variation.iterations": Span(1, 1000),
    "total_variation.strength": Span(0.003, 1, power=1),
    "weighted_least_squares.strength": Span(0.01, 30),
}
"""By the setting's name, or by the filter's too. One not listed spans a decade around its default."""


class Slider(NamedTuple):
    """A number to be set. Such settings act by their ratios, so the slider is logarithmic."""

    low: float
    high: float
    start: float
    whole: bool
    optional: bool
    """Whether None, for which the filter picks a value, is the default."""

    def value(self, fraction: float) -> float:
        """Return the value that lies `fraction` of the way along, without needless digits."""
        value = self.low * (self.high / self.low) ** fraction
        return round(value) if self.whole else float(f"{value:.2g}")

    def fraction(self) -> float:
        """Return how far along `start` lies."""
        return math.log(self.start / self.low) / math.log(self.high / self.low)


def settings_of(name: str, spread: float = 1) -> Iterator[tuple[str, Slider | tuple[str, ...]]]:
    """Yield each setting of a filter with its slider, or its choices with the default first.

    `spread` is the range of the image's values, as a share of white.
    """
    for setting, parameter in inspect.signature(getattr(filters, name)).parameters.items():
        kinds, default = typing.get_args(parameter.annotation) or (parameter.annotation,), parameter.default
        if setting in NOT_SETTINGS:
            continue
        if typing.get_origin(parameter.annotation) is Literal:
            yield setting, tuple(dict.fromkeys([default, *kinds]))
            continue
        given = default if default not in (None, parameter.empty) else None
        usual = given or 1
        span = SPANS.get(f"{name}.{setting}") or SPANS.get(setting) or Span(usual / 10, usual * 10, usual)
        low, high, start = (
            value * spread**span.power for value in (span.low, span.high, given or span.start)
        )
        yield setting, Slider(low, high, start, whole=int in kinds, optional=default is None)
