"""Comparisons as one rectangular CSV table, whose first column tells the kinds of row apart, and back."""

import csv
import json
from collections.abc import Iterator, Sequence
from math import nan
from pathlib import Path
from typing import TypeVar

import numpy as np

from mfif.comparison._scores import Problem, Scores
from mfif.comparison._tables import Sets, metrics_of, widened
from mfif.comparison.columns import column
from mfif.comparison.text import TABLE_FORMAT, as_csv, from_cell, stamp
from mfif.kernels.runtime.arrays import Array

S = TypeVar("S", bound=Scores)


def write(sets: Sets) -> str:
    """Return the CSV. Named data sets get a last column, `set`."""
    metrics, named = metrics_of(sets), list(sets) != [""]
    header = [
        "kind",
        "scene",
        "method",
        *metrics,
        "seconds",
        "best",
        "note",
        *stamp("grey"),
        *["set"] * named,
    ]
    rows: list[Sequence[object]] = [header]
    for name, scores in sets.items():
        marks = [*stamp(scores.colour, TABLE_FORMAT, scores.version).values(), *[name] * named]
        rows += [[*row, *marks] for row in _rows(scores, metrics)]
    return as_csv(rows)


def _rows(scores: Scores, metrics: Sequence[str]) -> Iterator[Sequence[object]]:
    def group(
        kind: str, scene: str, values: Array, seconds: Array, ranks: Array
    ) -> Iterator[Sequence[object]]:
        wide = widened(values, scores, metrics).tolist()
        for method, row, time, rank in zip(scores.methods, wide, seconds.tolist(), ranks, strict=True):
            best = " ".join(name for name, place in zip(scores.metrics, rank, strict=True) if place == 1)
            yield [kind, scene, method, *row, time, best, ""]

    for scene, values, seconds in zip(scores.scenes, scores.values, scores.seconds, strict=True):
        yield from group("scene", scene, values, seconds, scores.rank(values))
    means, times = scores.mean(scores.values), scores.mean(scores.seconds)
    ranks = scores.rank(means)
    yield from group("mean", "", means, times, ranks)
    yield from group("rank", "", ranks, times * nan, ranks)
    yield from group("sd", "", scores.deviation(scores.values), scores.deviation(scores.seconds), ranks)
    yield from group("p", "", scores.p_table, times * nan, ranks)
    blank = [""] * (len(metrics) + 2)
    for method, settings in scores.settings.items():
        yield ["settings", "", method, *blank, json.dumps(settings, default=str)]
    yield from (["remark", "", "", *blank, remark] for remark in scores.remarks)
    yield from (["problem", p.scene, p.method or "", *blank, p.message] for p in scores.problems)
    yield from (["unmatched", "", "", *blank, str(path)] for path in scores.unmatched)


def read(path: Path, kind: type[S]) -> dict[str, S]:
    """Return the data sets in a CSV file of any format so far. Statistics are worked out anew."""
    sets: dict[str, list[dict[str, str]]] = {}
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            header, *rows = filter(any, csv.reader(file))
        metrics = [column(name).name for name in header[header.index("method") + 1 : header.index("seconds")]]
        for cells in rows:
            row = dict(zip(header, map(from_cell, cells), strict=True))
            if int(row["format"]) > TABLE_FORMAT:
                raise ValueError(f"it has format {row['format']}, from mfif {row['mfif']}; upgrade mfif")
            sets.setdefault(row.get("set", ""), []).append(row)
        if not sets:
            raise ValueError("it has no rows")
        return {name: _scores(rows, metrics, kind, drop_empty=bool(name)) for name, rows in sets.items()}
    except (ValueError, KeyError, csv.Error) as error:
        raise ValueError(f"cannot read {path} as a table that `mfif compare` wrote: {error}") from error


def _scores(rows: list[dict[str, str]], metrics: list[str], kind: type[S], drop_empty: bool) -> S:
    def of_kind(name: str) -> list[dict[str, str]]:
        return [row for row in rows if row["kind"] == name]

    scenes, methods = (
        tuple(dict.fromkeys(row[key] for row in of_kind("scene"))) for key in ("scene", "method")
    )
    if not scenes:
        raise ValueError("it has no rows of the kind 'scene'")
    if drop_empty:  # Those are the columns of the other data sets.
        metrics = [name for name in metrics if any(row[name] for row in rows)]
    cells = np.full((len(scenes), len(methods), len(metrics) + 1), nan)
    for row in of_kind("scene"):
        at = scenes.index(row["scene"]), methods.index(row["method"])
        cells[at] = [float(row[name] or nan) for name in (*metrics, "seconds")]
    return kind(
        scenes,
        methods,
        tuple(metrics),
        cells[..., :-1],
        cells[..., -1],
        rows[0]["colour"],
        [Problem(row["scene"], row["method"] or None, row["note"]) for row in of_kind("problem")],
        [Path(row["note"]) for row in of_kind("unmatched")],
        remarks=[row["note"] for row in of_kind("remark")],
        settings={row["method"]: json.loads(row["note"]) for row in of_kind("settings")},
        version=rows[0]["mfif"],
    )
