"""A comparison as tables: laid out once, then written in each format."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import isnan, nan
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mfif.comparison._text import as_columns, as_csv, for_latex, for_markdown, printable, stamp, stamp_line
from mfif.kernels.runtime.jit import Array
from mfif.metrics import describe

if TYPE_CHECKING:
    from mfif.comparison._result import Comparison

ARROWS = {"higher": "↑", "lower": "↓", "nearest zero": "→0"}
LEGEND = "Better is higher (↑), lower (↓) or nearer zero (→0)."


class Table(NamedTuple):
    """Text cells. The first `labels` columns are names, and the others numbers."""

    header: list[str]
    labels: int
    rows: list[list[tuple[str, bool]]]
    """Each cell comes with whether it is the best of its group."""

    def cells(self, escape: Callable[[str], str], best: str, plain: str = "{}") -> list[list[str]]:
        """Return the header and rows, with the names escaped and the numbers put into a pattern."""
        return [[escape(cell) for cell in self.header]] + [
            [escape(cell) for cell, _ in row[: self.labels]]
            + [(best if marked else plain).format(cell) for cell, marked in row[self.labels :]]
            for row in self.rows
        ]


def _column(values: Array, digits: int, best: Any = False) -> list[tuple[str, bool]]:
    """Format numbers, and mark those that look the same as the best one."""
    cells = np.array(["n/a" if isnan(value) else f"{value:.{digits}f}" for value in values])
    return [(str(cell), cell in cells[best]) for cell in cells]


def _mean_ranks(ranks: Array) -> Array:
    """Average each method's ranks, unless it lacks one that others have."""
    ranked = ranks[:, ~np.isnan(ranks).all(0)]
    return ranked.mean(1) if ranked.size else np.full(len(ranks), nan)


def scores(comparison: Comparison, scene: int | None = None) -> Table:
    """Lay out one scene's values, or the means."""
    values, seconds = (
        comparison.mean(table) if scene is None else table[scene]
        for table in (comparison.values, comparison.seconds)
    )
    ranks = comparison.rank(values)
    overall = _mean_ranks(ranks)
    columns = {"method": [(method, False) for method in comparison.methods]}
    for j, name in enumerate(comparison.metrics):
        heading = f"{name} {ARROWS[describe(name).direction]}"
        columns[heading] = _column(values[:, j], 2 if name == "psnr" else 4, ranks[:, j] == 1)
    columns["mean rank"] = _column(overall, 2, overall == np.fmin.reduce(overall))
    columns["ms"] = _column(1e3 * seconds, 1)
    return Table(list(columns), 1, [list(row) for row in zip(*columns.values(), strict=True)])


def _tables(comparison: Comparison, per_scene: bool) -> Iterator[Table]:
    means = scores(comparison)
    if per_scene:
        scenes = enumerate(comparison.scenes)
        rows = [[(name, False), *row] for number, name in scenes for row in scores(comparison, number).rows]
        yield Table(["scene", *means.header], 2, rows)
    yield means


def notes(comparison: Comparison) -> list[str]:
    """Say what the means cover and how the numbers were made."""
    total = len(comparison.scenes)
    counts = comparison.counted(comparison.values).sum((0, 1))
    groups: dict[int, list[str]] = {}
    for name, count in zip(comparison.metrics, counts, strict=True):
        groups.setdefault(count, []).append(name)
    lines = [f"Means over {total} scene{'s' * (total != 1)}. {LEGEND}"]
    if set(groups) - {total}:
        covered = "; ".join(f"{count} for {', '.join(names)}" for count, names in groups.items())
        lines = [f"Means over those of {total} scenes on which all methods have a value: {covered}.", LEGEND]
    toolboxes: dict[str, list[str]] = {}
    for name in comparison.metrics:
        toolboxes.setdefault(describe(name).origin, []).append(name)
    if toolboxes:
        matched = "; ".join(f"{', '.join(names)} as in {origin}" for origin, names in toolboxes.items())
        lines.append(f"Definitions: {matched}.")
    if comparison.problems or comparison.unmatched:
        lines.append(f"Problems: {len(comparison.problems)}. Files in no scene: {len(comparison.unmatched)}.")
    return [*lines, stamp_line(comparison.colour)]


def text(comparison: Comparison, per_scene: bool) -> str:
    """Write for a terminal."""
    blocks = []
    for table in _tables(comparison, per_scene):
        header, *rows = table.cells(str, "{}*", "{} ")
        header[table.labels :] = [f"{cell} " for cell in header[table.labels :]]
        blocks.append(as_columns([header, *rows], ("<" * table.labels).ljust(len(header), ">")))
    return "\n".join([*blocks, "* marks the best.", *notes(comparison), ""])


def markdown(comparison: Comparison, per_scene: bool) -> str:
    """Write Markdown."""
    lines = []
    for table in _tables(comparison, per_scene):
        header, *rows = table.cells(for_markdown, "**{}**")
        rule = ["---"] * table.labels + ["---:"] * (len(header) - table.labels)
        lines += [*(f"| {' | '.join(row)} |" for row in (header, rule, *rows)), ""]
    return "\n".join([*lines, *notes(comparison), ""])


def latex(comparison: Comparison, per_scene: bool) -> str:
    """Write LaTeX."""
    arrows = {"↑": r"$\uparrow$", "↓": r"$\downarrow$", "→": r"$\rightarrow$"}

    def line(cells: Sequence[str]) -> str:
        return " & ".join(cells).translate(str.maketrans(arrows)) + r" \\"

    lines = [f"% {printable(note)}" for note in [r"Needs \usepackage{booktabs}.", *notes(comparison)]]
    for table in _tables(comparison, per_scene):
        header, *rows = table.cells(for_latex, r"\textbf{{{}}}")
        columns = ("l" * table.labels).ljust(len(header), "r")
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", line(header), r"\midrule"]
        lines += [*map(line, rows), r"\bottomrule", r"\end{tabular}", ""]
    return "\n".join(lines)


def csv(comparison: Comparison) -> str:
    """Write one rectangular table, whose first column tells the kinds of row apart."""
    metrics, marks = comparison.metrics, stamp(comparison.colour)

    def group(kind: str, scene: str, values: Array, seconds: Array, ranks: Array) -> Iterator[list[Any]]:
        for method, row, time, rank in zip(comparison.methods, values, seconds, ranks, strict=True):
            best = " ".join(name for name, place in zip(metrics, rank, strict=True) if place == 1)
            yield [kind, scene, method, *row.tolist(), float(time), best, ""]

    rows: list[list[Any]] = []
    for scene, values, seconds in zip(comparison.scenes, comparison.values, comparison.seconds, strict=True):
        rows += group("scene", scene, values, seconds, comparison.rank(values))
    means, times = comparison.mean(comparison.values), comparison.mean(comparison.seconds)
    ranks = comparison.rank(means)
    rows += [*group("mean", "", means, times, ranks), *group("rank", "", ranks, times * nan, ranks)]
    blank = [""] * (len(metrics) + 2)
    rows += [["problem", p.scene, p.method or "", *blank, p.message] for p in comparison.problems]
    rows += [["unmatched", "", "", *blank, str(path)] for path in comparison.unmatched]
    header = ["kind", "scene", "method", *metrics, "seconds", "best", "note", *marks]
    return as_csv([header, *([*row, *marks.values()] for row in rows)])
