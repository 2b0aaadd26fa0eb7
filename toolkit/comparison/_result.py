"""The outcome of a comparison, on one data set or on several, in every format."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mfif.comparison import _csv, _report, _tables
from mfif.comparison._scores import Scores
from mfif.comparison.text import TABLE_FORMAT, format_of, stamp
from mfif.io import StrPath, atomic_write

if TYPE_CHECKING:
    import pandas as pd


class _Output:
    """The formats in which scores can be written."""

    def _sets(self) -> _tables.Sets:
        raise NotImplementedError

    def to_text(self, per_scene: bool = False, deviations: bool = True) -> str:
        """Return tables for a terminal. `per_scene` adds each scene, and `deviations` the standard ones."""
        return _tables.text(self._sets(), per_scene, deviations)

    def to_markdown(self, per_scene: bool = False, deviations: bool = True) -> str:
        """Return the tables in Markdown, with the best in bold and the second best in italics."""
        return _tables.markdown(self._sets(), per_scene, deviations)

    def to_latex(self, per_scene: bool = False, deviations: bool = True) -> str:
        """Return a `tabular` for the booktabs package, with the best in bold and the second underlined."""
        return _tables.latex(self._sets(), per_scene, deviations)

    def to_csv(self) -> str:
        """Return every value, statistic and problem, at full precision. `read_csv` opens it again."""
        return _csv.write(self._sets())

    def to_html(self) -> str:
        """Return the report: one page that needs no other file."""
        return _report.html(self._sets())

    def render(self, format: str, per_scene: bool = False, deviations: bool = True) -> str:
        """Return the result of the ``to_`` method of that name."""
        convert = getattr(self, f"to_{format}")
        return convert() if format in ("csv", "html") else convert(per_scene, deviations)

    def save(self, path: StrPath, per_scene: bool = False, deviations: bool = True) -> None:
        """Write a .txt, .csv, .md, .tex or .html file."""
        content = self.render(format_of(Path(path)), per_scene, deviations)
        with atomic_write(path) as draft:
            draft.write_text(content, "utf-8")

    def __repr__(self) -> str:
        return self.to_text().rstrip()

    def _repr_markdown_(self) -> str:
        return self.to_markdown()


class Comparison(_Output, Scores):
    """The scores and times of methods on scenes. Printing it gives the means and their statistics."""

    def _sets(self) -> _tables.Sets:
        return {"": self}

    def to_pandas(self) -> "pd.DataFrame":
        """Return a `DataFrame` indexed by scene and method, with the metrics and `seconds` as columns."""
        import pandas as pd

        index = pd.MultiIndex.from_product([self.scenes, self.methods], names=["scene", "method"])
        cells = np.dstack([self.values, self.seconds]).reshape(len(index), -1)
        frame = pd.DataFrame(cells, index, [*self.metrics, "seconds"])
        frame.attrs.update(stamp(self.colour, TABLE_FORMAT, self.version))
        return frame


class Comparisons(_Output, dict[str, Comparison]):
    """Several data sets in one table: a dict of their `Comparison`, by name, with the same output methods.

    Each data set is ranked and tested by itself. Their methods and metrics may differ.

    Examples
    --------
    >>> import numpy as np, mfif
    >>> sets = np.random.default_rng(0).random((2, 3, 2, 32, 32))
    >>> first, second = (mfif.compare(scenes, methods=["average", "max"], metrics="sd") for scenes in sets)
    >>> latex = mfif.comparison.Comparisons({"First": first, "Second": second}).to_latex()
    """

    def _sets(self) -> Mapping[str, Scores]:
        if not self:
            raise ValueError("there are no comparisons; add at least one")
        return {str(name): table for name, table in self.items()}


def read_csv(path: StrPath) -> Comparison | Comparisons:
    """Open a stored table, of this or an earlier version, to test it or to typeset it again.

    Parameters
    ----------
    path : path
        A .csv file from `Comparison.save` or ``mfif compare -o``.

    Returns
    -------
    Comparison, or Comparisons if the file holds named data sets
        With everything but the pictures.

    Examples
    --------
    >>> import numpy as np, mfif
    >>> mfif.compare([np.eye(18).reshape(2, 9, 18)], methods="max", metrics="sd").save("scores.csv")
    >>> mfif.comparison.read_csv("scores.csv").methods
    ('max',)
    """
    sets = _csv.read(Path(path), Comparison)
    return sets[""] if list(sets) == [""] else Comparisons(sets)
