"""The numbers of a comparison, and their statistics."""

import dataclasses
import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

import mfif
from mfif.comparison.columns import column
from mfif.comparison.views import Gallery
from mfif.kernels.runtime.arrays import Array
from mfif.metrics.scoring import loss

SIGNIFICANCE = 0.05
ByName = dict[str, dict[str, float]]


class Problem(NamedTuple):
    """Something that could not be scored."""

    scene: str
    method: str | None
    """None if it concerns the whole scene."""
    message: str

    def __str__(self) -> str:
        return f"scene {self.scene}{f', {self.method}' if self.method else ''}: {self.message}"


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Scores:
    """The scores and times of methods on the scenes of one data set."""

    scenes: tuple[str, ...]
    methods: tuple[str, ...]
    metrics: tuple[str, ...]
    values: Array
    """(scenes, methods, metrics); NaN where a run failed, or a metric is undefined or does not apply."""
    seconds: Array
    """(scenes, methods): the time of one call, without files and scoring. NaN for a folder of results."""
    colour: str = "grey"
    problems: list[Problem] = dataclasses.field(default_factory=list)
    unmatched: list[Path] = dataclasses.field(default_factory=list)
    """The image files that belong to no scene."""
    pictures: dict[str, Gallery] = dataclasses.field(default_factory=dict)
    remarks: list[str] = dataclasses.field(default_factory=list)
    """What else a reader must know of how the scores were made, such as a border that was left out."""
    settings: dict[str, dict[str, object]] = dataclasses.field(default_factory=dict)
    """The arguments that `compare_filters` chose for each filter."""
    version: str = mfif.__version__
    """Of the mfif that made the scores."""

    @property
    def means(self) -> ByName:
        """``means[method][metric]``, over the scenes on which all methods have a value."""
        return self._by_name(self.mean(self.values))

    @property
    def deviations(self) -> ByName:
        """``deviations[method][metric]``: the sample standard deviation over those scenes."""
        return self._by_name(self.deviation(self.values))

    @property
    def ranks(self) -> ByName:
        """``ranks[method][metric]`` of the means. The best is 1, and equal means share the better rank."""
        return self._by_name(self.rank(self.mean(self.values)))

    @property
    def p_values(self) -> ByName:
        """``p_values[method][metric]``: small if the method is truly worse than the one with the best mean.

        They come from Wilcoxon's signed-rank test on the scenes, with Benjamini and Hochberg's correction
        over the methods. The best method has NaN, and so do all if there is only one scene.
        """
        return self._by_name(self.p_table)

    @functools.cached_property
    def p_table(self) -> Array:
        """`p_values` as a (methods, metrics) array."""
        table = np.full(self.values.shape[1:], np.nan)
        ranks, counted = self.rank(self.mean(self.values)), self.counted(self.values)[:, 0]
        for number, name in enumerate(self.metrics):
            ranked = np.flatnonzero(~np.isnan(ranks[:, number]))
            losses = loss(self.values[counted[:, number], :, number], column(name).direction)
            if len(ranked) > 1 and len(losses) > 1:
                best, *others = ranked[np.argsort(ranks[ranked, number], kind="stable")]
                table[others, number] = _worse_than(losses[:, others], losses[:, best])
        return table

    def _by_name(self, table: Array) -> ByName:
        rows = (dict(zip(self.metrics, row, strict=True)) for row in table.tolist())
        return dict(zip(self.methods, rows, strict=True))

    @staticmethod
    def counted(values: Array) -> Array:
        """Mark the scenes that count in a mean, so that no method gains by failing on a hard one.

        A method with no value at all is left out instead. `values` is (scenes, methods, ...).
        """
        known = ~np.isnan(values)
        return np.logical_and((known | ~known.any(0)).all(1, keepdims=True), known.any(1, keepdims=True))

    @classmethod
    def mean(cls, values: Array) -> Array:
        """Average (scenes, methods, ...) over the scenes that count."""
        counted = cls.counted(values)
        with np.errstate(invalid="ignore"):
            return np.sum(values, 0, where=counted) / counted.sum(0)

    @classmethod
    def deviation(cls, values: Array) -> Array:
        """Return the sample standard deviation that goes with `mean`; NaN for fewer than two scenes."""
        counted = cls.counted(values)
        with np.errstate(invalid="ignore"):
            squares = np.sum((values - cls.mean(values)) ** 2, 0, where=counted)
            return np.sqrt(squares / np.maximum(counted.sum(0) - 1, 0))

    def rank(self, table: Array) -> Array:
        """Rank the methods in each column of (methods, metrics), by that metric's direction."""
        ranks = np.full(table.shape, np.nan)
        for number, name in enumerate(self.metrics):
            losses = loss(table[:, number], column(name).direction)
            ranks[:, number] = np.where(np.isnan(losses), np.nan, 1 + np.sum(losses < losses[:, None], 1))
        return ranks


def _worse_than(others: Array, best: Array) -> Array:
    """Return corrected p values for each column of (scenes, methods) losses against the best method's."""
    from scipy import stats

    p_values = []
    for losses in others.T:
        differ = losses != best  # Also keeps two infinite PSNRs from being subtracted.
        gaps = losses[differ] - best[differ]
        # Doubled, as the data chose the side. A two-sided test would flag a method that wins most scenes.
        p_values.append(min(2 * stats.wilcoxon(gaps, alternative="greater").pvalue, 1) if gaps.size else 1)
    return stats.false_discovery_control(p_values)
