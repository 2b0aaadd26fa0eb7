"""The public `compare`."""

import dataclasses
import itertools
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from mfif.comparison._contenders import Folder, MethodEntry, by_label, contender
from mfif.comparison._layouts import Layout, find_scenes
from mfif.comparison._published import Results
from mfif.comparison._result import Comparison
from mfif.comparison._run import Run, log
from mfif.comparison.scene import Image, Scene
from mfif.comparison.text import printable
from mfif.comparison.views import DIFFERENCE_GAIN, Inset, Look
from mfif.core.arrays import positive, whole
from mfif.core.progress import progress as show_progress
from mfif.io import StrPath
from mfif.metrics import describe, names
from mfif.metrics.levels import Colour, check_colour

Given = Scene | Sequence[Image] | StrPath
Scenes = Scene | Iterable[Given] | Mapping[str, Given]

DEFAULT_METRICS = ("q_mi", "q_g", "q_abf", "q_m", "q_y", "q_cb", "psnr", "ssim")


def compare(
    scenes: StrPath | Scenes,
    *,
    methods: MethodEntry | Iterable[MethodEntry] | Mapping[str, MethodEntry] | None = None,
    metrics: str | Iterable[str] | None = None,
    colour: Colour = "grey",
    data_range: float | None = None,
    layout: Layout = "auto",
    border: int = 0,
    pictures: bool = True,
    insets: Sequence[Inset] | Mapping[str, Sequence[Inset]] | None = None,
    difference_gain: float = DIFFERENCE_GAIN,
    difference_from: int | str = 0,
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
        A pattern such as ``results/c_*_nsct.tif`` picks some of a folder's images, and with ``{method}`` in
        place of ``nsct`` it stands for every method there. A mapping's keys label them.
        The default is every built-in method.
    metrics : names, or "all", optional
        The default is `q_mi`, `q_g`, `q_abf`, `q_m`, `q_y`, `q_cb`, `psnr` and `ssim`, where they apply.
    colour, data_range
        As in `mfif.metrics.evaluate`.
    layout : {"auto", "names", "parallel", "stacks"}
        As in `mfif.comparison.find_scenes`.
    border : int
        The pixels on every side that are fused, but not scored.
    pictures : bool
        Keep small pictures of each scene for the HTML report.
    insets : list of (x, y, side), or a mapping of scenes' names to such lists, optional
        Up to four squares to enlarge in the pictures. By default, two where the methods disagree most.
    difference_gain : float
        The factor on the difference images.
    difference_from : int or "truth"
        The source that the differences are taken from.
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
    border, entries = whole(border, "border", 0), by_label(methods)
    if isinstance(scenes, str | os.PathLike):
        # A pattern may pick its files from among the sources.
        folders = {entry.folder for entry in entries.values() if isinstance(entry, Results)}
        skip = [folder for folder in folders if folder.resolve() != Path(scenes).resolve()]
        found, unmatched = find_scenes(scenes, layout, skip)
    else:
        found, unmatched = _given_scenes(scenes), []
    rows = tuple(scene.name for scene in found)
    entrants = {label: contender(method, rows, pictures) for label, method in entries.items()}
    looks = _looks(rows, insets, Look(None, difference_gain, difference_from))
    results = [entrant for entrant in entrants.values() if isinstance(entrant, Folder)]
    used = {path.resolve() for folder in results for path in folder.files.values()}
    unmatched += [path for folder in results for path in folder.unmatched]
    unmatched = [path for path in dict.fromkeys(unmatched) if path.resolve() not in used]
    values = np.full((len(rows), len(entrants), len(columns)), np.nan)
    seconds = np.full(values.shape[:2], np.nan)
    table = Comparison(rows, tuple(entrants), columns, values, seconds, colour, unmatched=unmatched)
    if border:
        table.remarks.append(f"A border of {border} px is left out of the scores.")
    for path in table.unmatched:
        log.warning("%s belongs to no scene", printable(path))

    run = Run(table, entrants, data_range, border, looks if pictures else {}, strict=by_name)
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


def _looks(
    scenes: Sequence[str], insets: Sequence[Inset] | Mapping[str, Sequence[Inset]] | None, look: Look
) -> dict[str, Look]:
    by_scene = insets if isinstance(insets, Mapping) else dict.fromkeys(scenes, insets)
    if unknown := by_scene.keys() - set(scenes):
        raise ValueError(f"insets names the scene {min(unknown)!r}; choose from {', '.join(scenes)}")
    return {name: dataclasses.replace(look, insets=by_scene.get(name)) for name in scenes}


def _given_scenes(scenes: Scenes) -> list[Scene]:
    named: list[tuple[object, Given]]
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
