"""The outcome of a comparison."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mfif.comparison import _report, _tables
from mfif.comparison._text import stamp
from mfif.comparison._views import Gallery
from mfif.io import atomic_write
from mfif.kernels.runtime.jit import Array
from mfif.metrics import describe

FORMATS = {".txt": "text", ".csv": "csv", ".md": "markdown", ".tex": "latex", ".html": "html"}


class Problem(NamedTuple):
    """Something that could not be scored."""

    scene: str
    method: str | None
    """None if it concerns the whole scene."""
    message: str

    def __str__(self) -> str:
        return f"scene {self.scene}{f', {self.method}' if self.method else ''}: {self.message}"


def format_of(path: Path) -> str:
    """Return the format that a file's suffix stands for."""
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"cannot tell what to write to {path}; end its name with {', '.join(FORMATS)}")
    return FORMATS[path.suffix.lower()]


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """The scores and times of methods on scenes. Printing it gives the table of means."""

    scenes: tuple[str, ...]
    methods: tuple[str, ...]
    metrics: tuple[str, ...]
    values: Array
    """(scenes, methods, metrics); NaN where a run failed, or a metric is undefined or does not apply."""
    seconds: Array
    """(scenes, methods): the time to fuse, without files and scoring. NaN for a folder of results."""
    colour: str = "grey"
    problems: list[Problem] = dataclasses.field(default_factory=list)
    unmatched: list[Path] = dataclasses.field(default_factory=list)
    """The image files that belong to no scene."""
    pictures: dict[str, Gallery] = dataclasses.field(default_factory=dict)

    @property
    def means(self) -> dict[str, dict[str, float]]:
        """``means[method][metric]``, over the scenes on which all methods have a value."""
        return self._by_name(self.mean(self.values))

    @property
    def ranks(self) -> dict[str, dict[str, float]]:
        """``ranks[method][metric]`` of the means. The best is 1, and equal means share the better rank."""
        return self._by_name(self.rank(self.mean(self.values)))

    def _by_name(self, table: Array) -> dict[str, dict[str, float]]:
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

    def rank(self, table: Array) -> Array:
        """Rank the methods in each column of (methods, metrics), by that metric's direction."""
        ranks = np.full(table.shape, np.nan)
        for column, name in enumerate(self.metrics):
            loss = describe(name).loss(table[:, column])
            ranks[:, column] = np.where(np.isnan(loss), np.nan, 1 + np.sum(loss < loss[:, None], 1))
        return ranks

    def to_text(self, per_scene: bool = False) -> str:
        """Return the table for a terminal. `per_scene` adds every scene's values."""
        return _tables.text(self, per_scene)

    def to_markdown(self, per_scene: bool = False) -> str:
        """Return the table in Markdown, with the best in bold."""
        return _tables.markdown(self, per_scene)

    def to_latex(self, per_scene: bool = False) -> str:
        """Return a `tabular` for the booktabs package, with the best in bold."""
        return _tables.latex(self, per_scene)

    def to_csv(self) -> str:
        """Return every value, mean, rank and problem, at full precision."""
        return _tables.csv(self)

    def to_html(self) -> str:
        """Return the report: one page that needs no other file."""
        return _report.html(self)

    def to_pandas(self) -> Any:
        """Return a `DataFrame` indexed by scene and method, with the metrics and `seconds` as columns."""
        import pandas as pd

        index = pd.MultiIndex.from_product([self.scenes, self.methods], names=["scene", "method"])
        cells = np.dstack([self.values, self.seconds]).reshape(len(index), -1)
        frame = pd.DataFrame(cells, index, [*self.metrics, "seconds"])
        frame.attrs.update(stamp(self.colour))
        return frame

    def render(self, format: str, per_scene: bool = False) -> str:
        """Return the result of the ``to_`` method of that name."""
        convert = getattr(self, f"to_{format}")
        return convert() if format in ("csv", "html") else convert(per_scene)

    def save(self, path: Any, per_scene: bool = False) -> None:
        """Write a .txt, .csv, .md, .tex or .html file."""
        content = self.render(format_of(Path(path)), per_scene)
        with atomic_write(path) as draft:
            draft.write_text(content, "utf-8")

    def __repr__(self) -> str:
        return self.to_text().rstrip()

    def _repr_markdown_(self) -> str:
        return self.to_markdown()
