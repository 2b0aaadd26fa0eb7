"""Running and scoring every method on one scene after another."""

import dataclasses
import logging
import sys
from collections.abc import Iterator

import numpy as np
from tqdm import tqdm

from mfif.comparison._contenders import Contender, Outcome
from mfif.comparison._result import Comparison, Problem
from mfif.comparison._scene import Named, Scene, load, load_sources
from mfif.comparison._text import printable
from mfif.comparison._views import draw_views, encode
from mfif.core.arrays import white
from mfif.kernels.runtime.jit import Array
from mfif.metrics import describe
from mfif.metrics._evaluate import check_applies, score
from mfif.metrics._levels import to_levels

log = logging.getLogger("mfif.compare")


@dataclasses.dataclass
class Run:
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
