"""The public `compare`."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from mfif.comparison._contenders import Folder, by_label, contender, is_folder
from mfif.comparison._layouts import Layout, find_scenes
from mfif.comparison._result import Comparison
from mfif.comparison._run import Run, log
from mfif.comparison._scene import Scene
from mfif.comparison._text import printable
from mfif.core.arrays import positive
from mfif.core.progress import progress as show_progress
from mfif.io._paths import is_path
from mfif.metrics import describe, names
from mfif.metrics._levels import Colour, check_colour

DEFAULT_METRICS = ("q_mi", "q_g", "q_abf", "q_m", "q_y", "q_cb", "psnr", "ssim")


def compare(
    scenes: Any,
    *,
    methods: Any = None,
    metrics: str | Iterable[str] | None = None,
    colour: Colour = "grey",
    data_range: float | None = None,
    layout: Layout = "auto",
    pictures: bool = True,
    progress: bool = True,
) -> Comparison:
    """Run fusion methods on registered scenes, and score the results. Nothing is aligned.

    Parameters
    ----------
    scenes : path, mapping or iterable
        A data set's folder; or scenes, each a `Scene` or a sequence of frames, as (H, W) or (H, W, C) arrays
        or paths. A mapping's keys name them.
    methods : iterable or mapping, optional
        Each is the name of a built-in method, ``(name, options)``, a ``function(frames)`` or
        ``function(a, b)`` that returns an image, or a folder of fused images that are named after the scenes.
        A mapping's keys label them. The default is every built-in method.
    metrics : names, or "all", optional
        The default is `q_mi`, `q_g`, `q_abf`, `q_m`, `q_y`, `q_cb`, `psnr` and `ssim`, where they apply.
    colour, data_range
        As in `mfif.metrics.evaluate`.
    layout : {"auto", "names", "parallel", "stacks"}
        As in `mfif.comparison.find_scenes`.
    pictures : bool
        Keep small pictures of each scene for the HTML report.
    progress : bool
        Show a bar once the run has proved long.

    Returns
    -------
    Comparison
        A failure does not stop the run: it is logged, and listed in `problems`.

    Examples
    --------
    >>> import numpy as np, mfif
    >>> a, b = np.random.default_rng(0).random((2, 64, 64))
    >>> table = mfif.compare({"noise": [a, b]}, methods=["average", np.maximum], metrics=["q_mi"])
    >>> table.ranks["maximum"]
    {'q_mi': 1.0}
    """
    check_colour(colour)
    if data_range is not None:
        positive(data_range, "data_range")
    columns, by_name = _columns(metrics)
    methods = by_label(methods)
    if is_path(scenes):
        found, unmatched = find_scenes(scenes, layout, skip=filter(is_folder, methods.values()))
    else:
        found, unmatched = _given_scenes(scenes), []
    rows = tuple(scene.name for scene in found)
    entrants = {label: contender(method, rows, pictures) for label, method in methods.items()}
    unmatched += [path for e in entrants.values() if isinstance(e, Folder) for path in e.unmatched]
    values = np.full((len(rows), len(entrants), len(columns)), np.nan)
    seconds = np.full(values.shape[:2], np.nan)
    table = Comparison(rows, tuple(entrants), columns, values, seconds, colour, unmatched=unmatched)
    for path in table.unmatched:
        log.warning("%s belongs to no scene", printable(path))

    run = Run(table, entrants, data_range, pictures, strict=by_name)
    with show_progress(table.seconds.size, "run", quiet=not progress) as advance:
        for row, scene in enumerate(found):
            steps = run.scene(row, scene)
            for _ in itertools.zip_longest(steps, entrants):  # A scene that fails counts in full.
                advance()

    kept = [name for name in table.metrics if name in run.applied or by_name]
    values = table.values[..., [table.metrics.index(name) for name in kept]]
    return dataclasses.replace(table, metrics=tuple(kept), values=values)


def _columns(metrics: str | Iterable[str] | None) -> tuple[tuple[str, ...], bool]:
    """Return the metrics' checked names, and whether they were asked for by name."""
    if metrics is None:
        return DEFAULT_METRICS, False
    if isinstance(metrics, str):
        return (names(), False) if metrics == "all" else _columns([metrics])
    if not (chosen := tuple(describe(name).name for name in dict.fromkeys(metrics))):
        raise ValueError("metrics is empty; pass at least one")
    return chosen, True


def _given_scenes(scenes: Any) -> list[Scene]:
    if isinstance(scenes, Mapping):
        named = list(scenes.items())
    else:
        given = [scenes] if isinstance(scenes, Scene) else scenes
        named = [(s.name if isinstance(s, Scene) else number, s) for number, s in enumerate(given, 1)]
    found = [s._replace(name=str(name)) if isinstance(s, Scene) else Scene(str(name), s) for name, s in named]
    if not found:
        raise ValueError("scenes is empty; pass a folder, or at least one sequence of frames")
    for name, count in Counter(scene.name for scene in found).items():
        if count > 1:
            raise ValueError(f"{count} scenes are called {name!r}; give each a name of its own")
    return found
