"""Comparisons as tables: laid out once, then written in each format."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from math import isfinite, isnan, nan
from typing import NamedTuple

import numpy as np

from mfif.comparison._scores import SIGNIFICANCE, Scores
from mfif.comparison.columns import ARROWS, Column, column
from mfif.comparison.text import TABLE_FORMAT, as_columns, for_latex, for_markdown, printable, stamp_line
from mfif.kernels.runtime.arrays import Array

Sets = Mapping[str, Scores]
"""The data sets of one table, by name. A single one is called ""."""

LEGEND = "Better is higher (↑), lower (↓) or nearer zero (→0)."
TEST = (
    f"† is not significantly worse than the best: p ≥ {SIGNIFICANCE} in Wilcoxon's signed-rank test, with "
    "Benjamini and Hochberg's correction."
)


class Number(NamedTuple):
    """A cell of a table."""

    text: str
    place: int = 0
    """1 for the best, 2 for the second best, and else 0."""
    deviation: str = ""
    close: bool = False
    """Whether it is not significantly worse than the best."""


class Style(NamedTuple):
    """How a format writes cells."""

    escape: Callable[[str], str]
    places: tuple[str, str, str]
    """The patterns for a plain number, the best and the second best."""
    deviation: str = " ± {}"
    close: tuple[str, str] = "", "†"
    heading: Callable[[Column], str] | None = None

    def number(self, cell: Number) -> str:
        deviation = cell.deviation and self.deviation.format(cell.deviation)
        return self.places[cell.place].format(cell.text) + self.close[cell.close] + deviation


class Table(NamedTuple):
    """Columns of names, then columns of numbers."""

    labels: list[str]
    headings: list[Column | str]
    rows: list[tuple[list[str], list[Number]]]

    def cells(self, style: Style) -> list[list[str]]:
        """Return the header and the rows as text."""
        heading = style.heading or (lambda metric: style.escape(metric.heading))
        header = [style.escape(h) if isinstance(h, str) else heading(h) for h in self.labels + self.headings]
        rows = ([*map(style.escape, names), *map(style.number, numbers)] for names, numbers in self.rows)
        return [header, *rows]


def metrics_of(sets: Sets) -> list[str]:
    """Return the metrics that any of the data sets has."""
    return list(dict.fromkeys(name for scores in sets.values() for name in scores.metrics))


def widened(table: Array, scores: Scores, metrics: Sequence[str]) -> Array:
    """Spread a (methods, metrics) table over more metrics, with NaN for those that it lacks."""
    wide = np.full((len(table), len(metrics)), nan)
    wide[:, [metrics.index(name) for name in scores.metrics]] = table
    return wide


def _printed(value: float, digits: int) -> str:
    return "n/a" if isnan(value) else f"{value:.{digits}f}"


def _ranked(values: Array, ranks: Array, digits: int) -> list[Number]:
    """Format numbers, and mark the best two. Those that print the same are marked alike."""
    texts = [_printed(value, digits) for value in values]
    order = list(dict.fromkeys(texts[at] for at in np.argsort(ranks) if not isnan(ranks[at])))
    places = dict(zip(order, (1, 2) if len(texts) > 2 else (1,), strict=False))
    return [Number(text, places.get(text, 0)) for text in texts]


def _mean_ranks(ranks: Array) -> Array:
    """Average each method's ranks, unless it lacks one that others have."""
    ranked = ranks[:, ~np.isnan(ranks).all(0)]
    return ranked.mean(1) if ranked.size else np.full(len(ranks), nan)


def _table(scores: Scores, headings: Iterable[Column | str], columns: Sequence[Sequence[Number]]) -> Table:
    rows = [([name], [cells[row] for cells in columns]) for row, name in enumerate(scores.methods)]
    return Table(["method"], list(headings), rows)


def values_table(
    scores: Scores, metrics: Sequence[str], scene: int | None, deviations: bool = False
) -> Table:
    """Lay out one scene's values, or with None the means."""
    values, seconds = (scores.mean(t) if scene is None else t[scene] for t in (scores.values, scores.seconds))
    ranks, spread, p_values = scores.rank(values), scores.deviation(scores.values), scores.p_table
    values, ranks, spread, p_values = (widened(t, scores, metrics) for t in (values, ranks, spread, p_values))
    columns = []
    for number, metric in enumerate(map(column, metrics)):
        cells = _ranked(values[:, number], ranks[:, number], metric.digits)
        if scene is None:
            cells = [
                Number(
                    *cell[:2], _printed(sd, metric.digits) * (deviations and isfinite(sd)), p >= SIGNIFICANCE
                )
                for cell, sd, p in zip(cells, spread[:, number], p_values[:, number].tolist(), strict=True)
            ]
        columns.append(cells)
    overall = _mean_ranks(ranks)
    columns += [_ranked(overall, overall, 2), [Number(_printed(1e3 * time, 1)) for time in seconds]]
    return _table(scores, [*map(column, metrics), "mean rank", "ms"], columns)


def _deviations(scores: Scores, metrics: Sequence[str]) -> Table:
    table = widened(scores.deviation(scores.values), scores, metrics)
    columns = [
        [Number(_printed(v, column(name).digits)) for v in table[:, j]] for j, name in enumerate(metrics)
    ]
    return _table(scores, [f"sd {name}" for name in metrics], columns)


def _p_values(scores: Scores, metrics: Sequence[str]) -> Table:
    table = widened(scores.p_table, scores, metrics)
    columns = [[Number("–" if isnan(p) else f"{p:.2g}") for p in values] for values in table.T]
    return _table(scores, [f"p {name}" for name in metrics], columns)


def _joined(label: str, tables: Mapping[str, Table]) -> Table:
    """Put tables below each other, with their names in a new first column."""
    first = next(iter(tables.values()))
    if list(tables) == [""]:
        return first
    rows = [([name, *names], numbers) for name, table in tables.items() for names, numbers in table.rows]
    return Table([label, *first.labels], first.headings, rows)


def _over(sets: Sets, lay_out: Callable[[Scores, Sequence[str]], Table]) -> Table:
    return _joined("data set", {name: lay_out(scores, metrics_of(sets)) for name, scores in sets.items()})


def _scenes(scores: Scores, metrics: Sequence[str]) -> Table:
    return _joined(
        "scene", {name: values_table(scores, metrics, at) for at, name in enumerate(scores.scenes)}
    )


def _tested(sets: Sets) -> bool:
    return not all(np.isnan(scores.p_table).all() for scores in sets.values())


def main_tables(sets: Sets, per_scene: bool, deviations: bool) -> Iterator[Table]:
    """Lay out every scene if asked, and the means."""
    if per_scene:
        yield _over(sets, _scenes)
    yield _over(sets, lambda scores, metrics: values_table(scores, metrics, None, deviations))


def significance_tables(sets: Sets) -> list[Table]:
    """Lay out the p values, if there are any."""
    return [_over(sets, _p_values)] if _tested(sets) else []


def _set_notes(scores: Scores) -> Iterator[str]:
    total = len(scores.scenes)
    groups: dict[int, list[str]] = {}
    for name, count in zip(scores.metrics, scores.counted(scores.values).sum((0, 1)), strict=True):
        groups.setdefault(count, []).append(name)
    if set(groups) - {total}:
        covered = "; ".join(f"{count} for {', '.join(names)}" for count, names in groups.items())
        yield f"Means over those of {total} scenes on which all methods have a value: {covered}."
    else:
        yield f"Means over {total} scene{'s' * (total != 1)}."
    yield from scores.remarks
    if not np.isnan(scores.p_table).all():
        leads: dict[str, list[str]] = {}
        best = scores.rank(scores.mean(scores.values)) == 1
        for name, p_values, first in zip(scores.metrics, scores.p_table.T, best.T, strict=True):
            if np.fmax.reduce(p_values) < SIGNIFICANCE:
                leads.setdefault(scores.methods[first.argmax()], []).append(name)
        listed = "; ".join(f"{method} in {', '.join(names)}" for method, names in leads.items())
        yield f"Significantly ahead of all others: {listed or 'none'}."
    for method, settings in scores.settings.items():
        if settings:
            yield f"{method}: {', '.join(f'{name}={value}' for name, value in settings.items())}."
    if scores.problems or scores.unmatched:
        yield f"Problems: {len(scores.problems)}. Files in no scene: {len(scores.unmatched)}."


def notes(sets: Sets, best: str, second: str) -> list[str]:
    """Say what the marks mean, what the means cover and how the numbers were made."""
    lines = [f"{best} marks the best, and {second} the second best. {LEGEND}", *[TEST] * _tested(sets)]
    for name, scores in sets.items():
        lines += [f"{name}: {' '.join(_set_notes(scores))}"] if name else _set_notes(scores)
    toolboxes: dict[str, list[str]] = {}
    for metric in map(column, metrics_of(sets)):
        toolboxes.setdefault(metric.origin, []).append(metric.name)
    if toolboxes:
        matched = "; ".join(f"{', '.join(names)} as in {origin}" for origin, names in toolboxes.items())
        lines.append(f"Definitions: {matched}.")
    return [*lines, *dict.fromkeys(stamp_line(s.colour, TABLE_FORMAT, s.version) for s in sets.values())]


def text(sets: Sets, per_scene: bool, deviations: bool) -> str:
    """Write for a terminal, whose width the standard deviations would exceed beside the means."""
    several = any(len(scores.scenes) > 1 for scores in sets.values())
    spreads = [_over(sets, _deviations)] if deviations and several else []
    blocks = []
    for table in *main_tables(sets, per_scene, False), *spreads, *significance_tables(sets):
        header, *rows = table.cells(Style(str, ("{} ", "{}*", "{}+"), close=(" ", "†")))
        labels = len(table.labels)
        header[labels:] = [f"{cell}  " for cell in header[labels:]]
        blocks.append(as_columns([header, *rows], ("<" * labels).ljust(len(header), ">")))
    return "\n".join([*blocks, *map(printable, notes(sets, "*", "+")), ""])


def markdown(sets: Sets, per_scene: bool, deviations: bool) -> str:
    """Write Markdown."""
    lines = []
    for table in *main_tables(sets, per_scene, deviations), *significance_tables(sets):
        header, *rows = table.cells(Style(for_markdown, ("{}", "**{}**", "_{}_")))
        rule = ["---"] * len(table.labels) + ["---:"] * len(table.headings)
        lines += [*(f"| {' | '.join(row)} |" for row in (header, rule, *rows)), ""]
    return "\n".join([*lines, *map(for_markdown, notes(sets, "Bold", "italic")), ""])


def _latex_heading(metric: Column) -> str:
    base, below, above, variant = metric.symbol
    scripts = "".join(rf"{mark}{{\mathrm{{{part}}}}}" for mark, part in (("_", below), ("^", above)) if part)
    name = f"${base}{scripts}$" if len(base) == 1 else base + (scripts and f"${scripts}$")
    arrow = {"↑": r"$\uparrow$", "↓": r"$\downarrow$", "→0": r"$\rightarrow 0$"}[ARROWS[metric.direction]]
    return " ".join(filter(None, [name, variant and f"({variant})", arrow]))


_LATEX = Style(
    for_latex,
    ("{}", r"\textbf{{{}}}", r"\underline{{{}}}"),
    r"\,{{\scriptsize$\pm${}}}",
    ("", r"$^\dagger$"),
    _latex_heading,
)


def latex(sets: Sets, per_scene: bool, deviations: bool) -> str:
    """Write LaTeX, with a rule between the data sets or the scenes."""
    remarks = [r"Needs \usepackage{booktabs}.", *notes(sets, "Bold", "an underline")]
    lines = [f"% {printable(note)}" for note in remarks]
    for table in main_tables(sets, per_scene, deviations):
        header, *rows = table.cells(_LATEX)
        groups = len(table.labels) - 1
        columns = ("l" * len(table.labels)).ljust(len(header), "r")
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", " & ".join(header) + r" \\"]
        for before, row in zip([None, *rows], rows, strict=False):
            same = before is not None and before[:groups] == row[:groups]
            lines += [r"\midrule"] * (not same)
            lines.append(" & ".join([""] * groups + row[groups:] if same else row) + r" \\")
        lines += [r"\bottomrule", r"\end{tabular}", ""]
    return "\n".join(lines)
