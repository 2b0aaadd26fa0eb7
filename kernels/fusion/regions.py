"""Removal of small regions from a binary map.

The map is cut once into runs along its rows, and regions are joined run by run. A decision map has far
fewer runs than pixels, so labelling it several times costs less than one pass over its pixels.
"""

import numpy as np

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import formula, kernel


def drop_specks(mask: Array, area: float) -> Array:
    """Remove 8-connected regions of fewer than `area` pixels from a boolean map, then fill such holes."""
    runs = _runs(np.ascontiguousarray(mask))
    return _paint(*runs[:2], _sieved(runs, area, True).astype(np.float32), mask.shape[1]) > 0


def drop_specks_evenly(mask: Array, area: float) -> Array:
    """Return the float32 mean of `drop_specks` and its mirror image, which fills the holes first.

    The two seldom differ, but either alone would favour one side.
    """
    runs = _runs(np.ascontiguousarray(mask))
    values = np.mean([_sieved(runs, area, True), _sieved(runs, area, False)], axis=0, dtype=np.float32)
    return _paint(*runs[:2], np.asarray(values), mask.shape[1])


def _sieved(runs: tuple[Array, Array, Array], area: float, first: bool) -> Array:
    rows, stops, values = runs
    values = values.copy()
    for value in first, not first:
        _flip_small(rows, stops, values, value, float(area))
    return values


def _runs(mask: Array) -> tuple[Array, Array, Array]:
    """Return the number of each row's first run, each run's end column, and its value."""
    # They are allocated here: Ctrl-C becomes a SystemError in a kernel that returns a tuple of arrays.
    rows = np.zeros(len(mask) + 1, np.intp)
    _count_runs(mask, rows)
    stops, values = np.empty(rows[-1], np.int32), np.empty(rows[-1], np.bool_)
    _find_runs(mask, rows, stops, values)
    return rows, stops, values


@kernel
def _count_runs(mask: Array, rows: Array) -> None:
    height, width = mask.shape
    for y in range(height):
        changes = 0
        for x in range(width - 1):
            changes += mask[y, x] != mask[y, x + 1]
        rows[y + 1] = rows[y] + changes + 1


@kernel
def _find_runs(mask: Array, rows: Array, stops: Array, values: Array) -> None:
    height, width = mask.shape
    for y in range(height):
        run = np.uintp(rows[y])
        for x in range(width - 1):  # No branch: changes come at random.
            stops[run] = x + 1
            run += np.uintp(mask[y, x] != mask[y, x + 1])
        stops[run] = width
        for i in range(rows[y], rows[y + 1]):
            values[i] = mask[y, stops[i] - 1]


@formula
def _root(parents: Array, run: int) -> int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run


@formula
def _join(parents: Array, first: int, second: int) -> None:
    first, second = _root(parents, first), _root(parents, second)
    parents[max(first, second)] = min(first, second)


@kernel
def _flip_small(rows: Array, stops: Array, values: Array, value: bool, area: float) -> None:
    parents, areas = np.arange(stops.size), np.zeros(stops.size, np.intp)
    for y in range(rows.size - 1):
        above, start = rows[max(y - 1, 0)], 0
        for run in range(rows[y], rows[y + 1]):
            if values[run] == value:
                areas[run] = stops[run] - start
                if start and values[run - 1] == value:
                    _join(parents, run - 1, run)
                while above < rows[y] and stops[above] < start:
                    above += 1
                for other in range(above, rows[y]):
                    if values[other] == value:
                        _join(parents, other, run)
                    if stops[other] > stops[run]:
                        break
            start = stops[run]
    for run in range(stops.size):
        if parents[run] != run:
            parents[run] = parents[parents[run]]  # Parents come first, so theirs are roots by now.
            areas[parents[run]] += areas[run]
    for run in range(stops.size):
        if values[run] == value and areas[parents[run]] < area:
            values[run] = not value


@kernel
def _paint(rows: Array, stops: Array, values: Array, width: int) -> Array:
    out = np.empty((rows.size - 1, width), np.float32)
    for y in range(rows.size - 1):
        start = 0
        for run in range(rows[y], rows[y + 1]):
            if run + 1 == rows[y + 1] or values[run + 1] != values[run]:
                out[y, start : stops[run]] = values[run]
                start = stops[run]
    return out
