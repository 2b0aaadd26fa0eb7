"""The registry of metrics, and `evaluate`, through which every metric runs."""

import dataclasses
import difflib
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from mfif.kernels.runtime.arrays import Array
from mfif.metrics._images import Images
from mfif.metrics.levels import Colour, stack_levels

Direction = Literal["higher", "lower", "nearest zero"]
Score = float | Array
"""One number, perhaps as NumPy's."""

TOOLBOXES = {
    "ZL": "Z. Liu's imageFusionMetrics",
    "YL": "Y. Liu's MFIF-Metrics",
    "VIFB": "X. Zhang's VIFB",
    "MEFB": "X. Zhang's MEFB",
    "LT": "L. Tang's Image-Fusion",
    "scikit-image": "scikit-image",
}


@dataclasses.dataclass(frozen=True)
class Metric:
    """What is known about one metric or variant."""

    name: str
    paper: str
    range: tuple[float, float]
    """The bounds for two sources."""
    toolbox: str
    """Whose numbers it reproduces: keys of `TOOLBOXES`, with commas between them."""
    compute: Callable[[Images], Score] = dataclasses.field(repr=False)
    direction: Direction = "higher"
    """Which values are better."""
    reads: Literal["pair", "stack", "truth"] = "pair"
    """Whether it takes exactly two sources, any number, or the ground truth."""
    least_size: int = 1
    """The least height and width."""
    default: bool = True
    """Whether `evaluate` includes it unasked."""
    average: Callable[[Sequence[float]], float | np.floating] = dataclasses.field(default=np.mean, repr=False)
    """How the channels' scores become one."""
    variant: str = ""
    """The suffix of a rival definition's name."""

    @property
    def origin(self) -> str:
        """The full name of the first toolbox."""
        return TOOLBOXES[self.toolbox.split(",")[0]]

    def applies(self, sources: int, truth: bool) -> bool:
        """Tell whether it is defined for that many sources, with or without a ground truth."""
        return {"pair": sources == 2, "stack": True, "truth": truth}[self.reads]

    def loss(self, values: ArrayLike) -> Array:
        """Turn scores into numbers of which the lowest is the best."""
        return loss(values, self.direction)


def loss(values: ArrayLike, direction: Direction) -> Array:
    """Turn scores into numbers of which the lowest is the best."""
    scores = np.asarray(values, np.float64)
    return {"higher": -scores, "lower": scores, "nearest zero": abs(scores)}[direction]


METRICS: dict[str, Metric] = {}


def names() -> tuple[str, ...]:
    """Return the full name of every metric and variant."""
    return tuple(sorted(METRICS))


def describe(name: str) -> Metric:
    """Return the direction, range and paper of a metric, given its full name.

    Examples
    --------
    >>> from mfif.metrics import describe
    >>> describe("q_cv").direction, describe("n_abf_petrovic").range
    ('lower', (0, 2))
    """
    if name not in METRICS:
        close = difflib.get_close_matches(str(name).lower(), METRICS)
        raise ValueError(f"there is no metric {name!r}; choose from {', '.join(close or names())}")
    return METRICS[name]


def check_applies(metric: Metric, sources: int, truth: bool) -> None:
    """Raise unless a metric is defined for that many sources, with or without a ground truth."""
    if metric.reads == "truth" and not truth:
        raise ValueError(f"{metric.name} needs a ground truth, and there is none; pass truth (--truth)")
    if not metric.applies(sources, truth):
        others = ", ".join(m.name for m in _choose(None, sources, truth))
        raise ValueError(f"{metric.name} is defined for two sources, not {sources}; choose from {others}")


def _choose(metrics: str | Iterable[str] | None, sources: int, truth: bool) -> list[Metric]:
    if metrics is None or (isinstance(metrics, str) and metrics == "all"):
        return [m for m in map(describe, names()) if m.applies(sources, truth) and (metrics or m.default)]
    chosen = [describe(name) for name in dict.fromkeys([metrics] if isinstance(metrics, str) else metrics)]
    for metric in chosen:
        check_applies(metric, sources, truth)
    return chosen


def evaluate(
    sources: Iterable[ArrayLike],
    fused: ArrayLike,
    metrics: str | Iterable[str] | None = None,
    *,
    truth: ArrayLike | None = None,
    colour: Colour = "grey",
    data_range: float | None = None,
) -> dict[str, float]:
    """Score a fused image by several metrics, working out what they share only once.

    Each metric is also a function of a pair, such as ``q_g(a, b, fused, variant="yliu")``, which takes
    `colour` and `data_range` too.

    Parameters
    ----------
    sources : iterable of arrays, each (H, W) or (H, W, C)
        Two or more frames. With more than two, only `mi`, `q_mi`, `q_abf` and the metrics that do not
        read the sources apply.
    fused : array, (H, W) or (H, W, C)
    metrics : names, or "all", optional
        Full names, such as ``"q_g_yliu"``. The default is the base form of every metric that applies,
        but for the slow `q_p`. ``"all"`` adds that and the variants.
    truth : array, (H, W) or (H, W, C), optional
        The ground truth, for `psnr` and `ssim`.
    colour : {"grey", "channels"}
        Convert RGB to 8-bit grey as MATLAB does, or score each channel and average.
    data_range : float, optional
        The value of white in the images that are not uint8. Floats within 0..1 need none.

    Returns
    -------
    dict of name to float
        NaN where a definition comes to 0/0.

    Examples
    --------
    >>> import numpy as np
    >>> from mfif.metrics import evaluate
    >>> a, b = np.random.default_rng(0).random((2, 64, 64))
    >>> {name: round(score, 2) for name, score in evaluate([a, b], a, ["q_y", "q_sf"]).items()}
    {'q_y': 1.0, 'q_sf': -0.21}
    """
    named = [(f"source {number}", source) for number, source in enumerate(sources)]
    return score(
        named, ("fused", fused), metrics, None if truth is None else ("truth", truth), colour, data_range
    )


def score(
    sources: Sequence[tuple[str, ArrayLike]],
    fused: tuple[str, ArrayLike],
    metrics: str | Iterable[str] | None,
    truth: tuple[str, ArrayLike] | None,
    colour: str,
    data_range: float | None,
) -> dict[str, float]:
    """Do the work of `evaluate`, on images that come with the names that messages call them."""
    chosen = _choose(metrics, len(sources), truth is not None)
    if len(sources) < 2 and any(metric.reads != "truth" for metric in chosen):
        raise ValueError(f"scoring needs at least two sources, but got {len(sources)}")
    planes = stack_levels([*sources, fused, *([truth] if truth else [])], colour, data_range)
    height, width = planes.shape[2:]
    for metric in chosen:
        if min(height, width) < (least := metric.least_size):
            raise ValueError(
                f"images of shape ({height}, {width}) are too small for the window of {metric.name}, which "
                f"needs at least {least}×{least} pixels; choose other metrics"
            )
    wanted = {metric.name for metric in chosen}
    channels = [Images(stack[: len(sources) + 1], stack[-1] if truth else None, wanted) for stack in planes]
    with np.errstate(all="ignore"):
        return {m.name: float(m.average([float(m.compute(images)) for images in channels])) for m in chosen}
