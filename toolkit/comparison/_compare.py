"""Running and scoring every method on every scene."""

import dataclasses
import logging
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from tqdm import tqdm

from mfif._arrays import positive, white
from mfif.comparison._contenders import Contender, Folder, Outcome, by_label, contender, is_folder
from mfif.comparison._layouts import Layout, find_scenes
from mfif.comparison._result import Comparison, Problem
from mfif.comparison._scene import Named, Scene, is_path, load, load_sources
from mfif.comparison._text import printable
from mfif.comparison._views import draw_views, encode
from mfif.kernels.jit import Array
from mfif.metrics import describe, names
from mfif.metrics._evaluate import check_applies, score
from mfif.metrics._levels import Colour, check_colour, to_levels

DEFAULT_METRICS = ("q_mi", "q_g", "q_abf", "q_m", "q_y", "q_cb", "psnr", "ssim")

log = logging.getLogger("mfif.compare")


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
    methods = by_label(methods)
    results = [method for method in methods.values() if is_folder(method)]
    found, unmatched = (
        find_scenes(scenes, layout, results) if is_path(scenes) else (_given_scenes(scenes), [])
    )
    entrants = {
        label: contender(m, [scene.name for scene in found], pictures) for label, m in methods.items()
    }
    unmatched += [
        path for entrant in entrants.values() if isinstance(entrant, Folder) for path in entrant.unmatched
    ]
    asked = (
        None if metrics is None or metrics == "all" else [metrics] if isinstance(metrics, str) else metrics
    )
    columns = names() if metrics == "all" else DEFAULT_METRICS if asked is None else dict.fromkeys(asked)
    if not columns:
        raise ValueError("metrics is empty; pass at least one")
    table = Comparison(
        scenes=tuple(scene.name for scene in found),
        methods=tuple(entrants),
        metrics=tuple(describe(name).name for name in columns),
        values=np.full((len(found), len(entrants), len(columns)), np.nan),
        seconds=np.full((len(found), len(entrants)), np.nan),
        colour=colour,
        unmatched=unmatched,
    )
    for path in table.unmatched:
        log.warning("%s belongs to no scene", printable(path))

    run = _Run(table, entrants, data_range, pictures, strict=asked is not None)
    # A log file gets a line now and then.
    delay, interval = (1, 0.1) if sys.stderr.isatty() else (5, 10)
    with tqdm(
        total=table.seconds.size, unit="run", delay=delay, mininterval=interval, disable=not progress
    ) as bar:
        for row, scene in enumerate(found):
            for _ in run.scene(row, scene):
                bar.update()
            bar.update((row + 1) * len(entrants) - bar.n)

    kept = [name for name in table.metrics if name in run.applied or run.strict]
    values = table.values[..., [table.metrics.index(name) for name in kept]]
    return dataclasses.replace(table, metrics=tuple(kept), values=values)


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


@dataclasses.dataclass
class _Run:
    """Fills a table, scene by scene."""

    table: Comparison
    entrants: dict[str, Contender]
    data_range: float | None
    pictures: bool
    strict: bool
    """Whether the metrics were asked for by name, so that one that does not apply is a problem."""
    applied: set[str] = dataclasses.field(default_factory=set)

    def scene(self, row: int, scene: Scene) -> Iterator[None]:
        """Run every method on a scene, yielding after each."""
        try:
            frames, sources, truth = self._load(scene)
        except (ValueError, TypeError, OSError, MemoryError) as error:
            self._report(scene, None, error)
            return
        metrics = [name for name in self.table.metrics if self._applies(name, scene, len(frames))]
        columns = [self.table.metrics.index(name) for name in metrics]
        self.applied.update(metrics)
        shown = {}
        for number, (label, entrant) in enumerate(self.entrants.items() if metrics else ()):
            try:
                outcome = entrant(scene.name, frames)
                fused = self._as_levels(outcome, frames[0], sources[0][1])
                scores = score(sources, ("the result", fused), metrics, truth, self.table.colour, None)
            except Exception as error:  # A user's function may raise anything.
                self._report(scene, label, error)
            else:
                self.table.values[row, number, columns] = list(scores.values())
                self.table.seconds[row, number] = outcome.seconds
                if self.pictures:
                    shown[label] = fused, outcome.decisions
            yield
        if shown:
            views = draw_views([levels for _, levels in sources], shown, truth and truth[1], size=360)
            self.table.pictures[scene.name] = encode(views)

    def _load(self, scene: Scene) -> tuple[list[Array], list[Named], Named | None]:
        """Return the frames as they are, and the frames and the truth as the metrics take them."""
        frames = load_sources(scene.sources)
        if len(frames) < 2:
            raise ValueError(f"a scene needs at least two frames, but this has {len(frames)}")
        images = frames + ([] if scene.truth is None else [load(scene.truth, "truth")])
        levels = [(name, to_levels(image, name, self.data_range)) for name, image in images]
        first, shape = frames[0][0], frames[0][1].shape
        for number, (name, image) in enumerate(images):
            axes = 3 if number < len(frames) else 2
            if image.shape[:axes] != shape[:axes]:
                raise ValueError(f"{name} has shape {image.shape}, but {first} has {shape}; they must match")
        truth = None if scene.truth is None else levels.pop()
        return [frame for _, frame in frames], levels, truth

    def _applies(self, metric: str, scene: Scene, count: int) -> bool:
        try:
            check_applies(describe(metric), count, scene.truth is not None)
        except ValueError as error:
            if self.strict:
                self._report(scene, None, error)
            return False
        return True

    def _as_levels(self, outcome: Outcome, frame: Array, levels: Array) -> Array:
        """Bring a result to 0..255 and clip it, as saving it would."""
        image = outcome.image
        if image.dtype.kind not in "uif":
            raise TypeError(f"the result has dtype {image.dtype}; return an image")
        top = 255.0 if frame.dtype == np.uint8 else self.data_range or 1.0
        if image.dtype != frame.dtype and image.dtype != np.uint8:
            # np.mean(frames) keeps the frames' scale, and a network returns 0..1: the brightness tells which.
            own = white(image.dtype) if image.dtype.kind in "uf" else 255.0
            top = min(top, own, key=lambda scale: abs(image.mean() * 255 / scale - levels.mean()))
        if image.dtype != np.uint8:
            image = np.where(np.isinf(image), np.nan, np.clip(image, 0.0, top))
        return to_levels(image, "the result", top)

    def _report(self, scene: Scene, method: str | None, error: Exception) -> None:
        expected = isinstance(error, ValueError | OSError) and str(error)
        message = str(error) if expected else f"{type(error).__name__}: {error}"
        self.table.problems.append(Problem(scene.name, method, message))
        with tqdm.external_write_mode(sys.stderr):
            log.warning("%s", printable(self.table.problems[-1]))
