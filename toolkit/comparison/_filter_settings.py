"""A filter in a comparison: the settings that it may take, and the search for the best of them."""

import functools
import inspect
import itertools
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from mfif import filters
from mfif.comparison._contenders import Outcome, timed
from mfif.comparison._filter_tasks import Trial
from mfif.comparison._run import raise_interrupt
from mfif.core.arrays import not_finite, white
from mfif.kernels.runtime.arrays import Array

FilterEntry = str | Callable[..., object] | tuple[str | Callable[..., object], Mapping[str, object]]
"""One of the `filters` of `compare_filters`."""
Settings = dict[str, object]

MOST_PASSES = 64  # How often a filter is applied to its own result to reach the wanted smoothing


def _ladder(low: float, high: float, ratio: float = math.sqrt(2)) -> list[float]:
    count = round(math.log(high / low, ratio)) + 1
    return [float(f"{value:.2g}") for value in np.geomspace(low, high, count)]


_RANGE, _WHOLE = _ladder(0.005, 5.12, 2**0.25), [1, 2, 3, 4, 6, 8, 11, 16, 23, 32, 45, 64]
# Each filter's first parameter raises its smoothing. The bilateral filters' time bounds their reach.
LADDERS: dict[str, dict[str, Sequence[object]]] = {
    "bilateral": {"sigma_r": _RANGE, "sigma_s": _ladder(0.7, 11)},
    "domain_transform": {"sigma_r": _RANGE, "sigma_s": _ladder(1, 128)},
    "edge_aware": {"sigma_r": _RANGE, "sigma_s": _ladder(1, 128)},
    "fast_global_smoother": {"sigma_r": _ladder(0.005, 1.28), "strength": _ladder(0.1, 6554)},
    "guided": {"eps": _ladder(1e-6, 1), "radius": _WHOLE},
    "l0_smoothing": {"strength": _ladder(1e-5, 10.5)},
    "perona_malik": {"sigma_r": _RANGE, "iterations": [*_WHOLE, 90, 128]},
    "rolling_guidance": {"sigma_s": _ladder(0.35, 8, 2**0.25), "sigma_r": _ladder(0.01, 1.28)},
    "total_variation": {"strength": _ladder(0.002, 16, 2**0.25)},
    "weighted_least_squares": {"strength": _ladder(0.001, 16)},
}


class Filter:
    """A built-in filter or a user's function, with the values that each of its parameters may take."""

    def __init__(self, entry: object) -> None:
        function, options = entry if isinstance(entry, tuple) else (entry, {})
        if isinstance(function, str):
            if function not in dir(filters):
                raise ValueError(f"there is no filter {function!r}; choose from {', '.join(dir(filters))}")
            function = getattr(filters, function)
        if not callable(function):
            raise TypeError(f"a filter is {entry!r}; pass a name or a function, or one of those with options")
        name = getattr(function, "__name__", "")
        ladders = LADDERS.get(name, {}) if name in dir(filters) and function is getattr(filters, name) else {}
        given = {
            key: list(v) if isinstance(v, list | range | np.ndarray) else [v] for key, v in options.items()
        }
        if not all(given.values()):
            raise ValueError(f"{name} has an empty list of settings; pass at least one value")
        self.function, self.choices = function, {**ladders, **given}
        self.exhaustive = ladders.keys() <= given.keys()
        """Whether the user gave all the choices, and so expects every one to be tried."""
        self._last_match: int | None = None
        try:
            self.guided = "guide" in inspect.signature(function).parameters
        except ValueError:  # Compiled functions have no signature.
            self.guided = False

    def run(self, trial: Trial, settings: Settings, smoothing: float) -> Outcome:
        """Filter a trial's image, with the amount of `smoothing` if its task matches that."""
        if trial.smoothing is None:
            return self._call(trial, trial.given, settings)
        return self._matched(trial, trial.smoothing, settings, smoothing)

    def best_settings(
        self, trials: Sequence[Trial], loss: Callable[[float], float], smoothing: float
    ) -> Settings:
        """Return the settings with the lowest mean `loss` of the trials' first score."""
        matched = self._knob() if any(trial.smoothing for trial in trials) else None
        choices = {name: values for name, values in self.choices.items() if name != matched}

        def settings(at: tuple[int, ...]) -> Settings:
            return {name: values[index] for (name, values), index in zip(choices.items(), at, strict=True)}

        @functools.cache
        def mean_loss(at: tuple[int, ...]) -> float:
            try:
                results = [self.run(trial, settings(at), smoothing).image for trial in trials]
            except Exception as error:  # If every setting fails, the run on the whole images says why.
                raise_interrupt(error)
                return math.inf
            scores = (
                next(iter(t.scores.values()))(result) for t, result in zip(trials, results, strict=True)
            )
            return loss(float(np.mean(list(scores))))

        sizes = [len(values) for values in choices.values()]
        if math.prod(sizes) == 1 or not trials:
            return settings(tuple(size // 2 for size in sizes))
        return settings(
            min(np.ndindex(*sizes), key=mean_loss) if self.exhaustive else _descend(mean_loss, sizes)
        )

    def _knob(self) -> str | None:
        """Return the parameter that matches the smoothing: the first with several values."""
        return next((name for name, values in self.choices.items() if len(values) > 1), None)

    def _call(self, trial: Trial, image: Array, settings: Settings) -> Outcome:
        # A function that works in place must not spoil the trial.
        copy, guide = (
            image.copy(),
            {"guide": trial.guide.copy()} if self.guided and trial.guide is not None else {},
        )
        result, _, seconds = timed(lambda: self.function(copy, **guide, **settings))
        if result.dtype.kind not in "buif":
            raise TypeError(f"the result has dtype {result.dtype}; return an image")
        if result.shape != image.shape:
            raise ValueError(f"the result has shape {result.shape}, but the image has {image.shape}")
        if not np.isfinite(result).all():
            raise not_finite("the result")
        values = result / white(result.dtype)
        if values.mean() > 2:
            raise ValueError(f"the result reaches {result.max():g}; return floats within 0..1, or uint8")
        return Outcome(np.clip(values, 0, 1).astype(np.float32, copy=False), None, seconds)

    def _matched(
        self, trial: Trial, measure: Callable[[Array], float], settings: Settings, smoothing: float
    ) -> Outcome:
        """Find two results in a row that smooth too little and enough, and mix them to smooth just so."""
        weak = Outcome(trial.given)
        strong = None
        if knob := self._knob():
            values = self.choices[knob]
            # Images need similar settings, so the search starts at the last answer, in strides that grow.
            low, high, stride = 0, len(values), 1
            at = len(values) // 2 if self._last_match is None else min(self._last_match, high - 1)
            while low < high:
                outcome = self._call(trial, trial.given, {**settings, knob: values[at]})
                if measure(outcome.image) >= smoothing:
                    strong, high = outcome, at
                    at = max(at - stride, (low + high) // 2)
                else:
                    weak, low = outcome, at + 1
                    at = min(at + stride, (low + high) // 2)
                stride *= 2
            self._last_match = high
        else:
            seconds = 0.0
            for _ in range(MOST_PASSES):
                outcome = self._call(trial, weak.image, settings)
                seconds += outcome.seconds
                if measure(outcome.image) >= smoothing:
                    strong = outcome._replace(seconds=seconds)
                    break
                weak = outcome
        below = measure(weak.image)
        if strong is None:
            raise ValueError(f"it removes only {below:.0%} of the texture; give it stronger settings")
        share = np.float32((smoothing - below) / (measure(strong.image) - below))
        return strong._replace(image=weak.image + share * (strong.image - weak.image))


def _descend(loss: Callable[[tuple[int, ...]], float], sizes: Sequence[int]) -> tuple[int, ...]:
    """Walk downhill on a grid in strides that shrink. Diagonal steps follow valleys."""
    # The middle alone could lie on a plateau, where a filter does nothing yet.
    at = min((tuple(size * eighths // 8 for size in sizes) for eighths in (4, 1, 7)), key=loss)
    for stride in 4, 2, 1:
        while True:
            steps = (
                (i, max(i - stride, 0), min(i + stride, size - 1)) for i, size in zip(at, sizes, strict=True)
            )
            if (best := min(itertools.product(*steps), key=loss)) == at:
                break
            at = best
    return at
