"""Running and scoring every method on one scene after another."""

import dataclasses
import logging
import sys
from collections.abc import Iterator, Mapping

import numpy as np
from tqdm import tqdm

from mfif.comparison._contenders import Contender
from mfif.comparison._scores import Problem, Scores
from mfif.comparison.scene import Named, Scene, load, load_sources, without_border
from mfif.comparison.text import printable
from mfif.comparison.views import REPORT_SIZE, Look, draw_views, encode
from mfif.core.arrays import white
from mfif.kernels.runtime.arrays import Array
from mfif.metrics import describe
from mfif.metrics.levels import to_levels
from mfif.metrics.scoring import check_applies, score

log = logging.getLogger("mfif.compare")


def raise_interrupt(error: Exception) -> None:
    """Raise the Ctrl-C behind an error, if there is one. Compiled code, a user's included, may wrap it."""
    seen: list[BaseException] = [error]
    while (cause := seen[-1].__cause__ or seen[-1].__context__) and cause not in seen:
        if isinstance(cause, KeyboardInterrupt):
            raise cause from None
        seen.append(cause)


def report(table: Scores, scene: str, method: str | None, error: Exception) -> None:
    """Log a failure, and add it to the table's problems."""
    raise_interrupt(error)
    expected = isinstance(error, ValueError | OSError) and str(error)
    table.problems.append(
        Problem(scene, method, str(error) if expected else f"{type(error).__name__}: {error}")
    )
    with tqdm.external_write_mode(sys.stderr):
        log.warning("%s", printable(table.problems[-1]))


@dataclasses.dataclass
class Run:
    """Fills a table, scene by scene."""

    table: Scores
    entrants: dict[str, Contender]
    data_range: float | None
    border: int
    looks: Mapping[str, Look]
    """How to draw each scene; empty for no pictures."""
    strict: bool
    """Whether the metrics were asked for by name, so that one that does not apply is a problem."""
    applied: set[str] = dataclasses.field(default_factory=set)

    def scene(self, row: int, scene: Scene) -> Iterator[None]:
        """Run every method on a scene, yielding after each."""
        try:
            frames, sources, truth = self._load(scene)
        except (ValueError, TypeError, OSError, MemoryError) as error:
            report(self.table, scene.name, None, error)
            return
        metrics = [name for name in self.table.metrics if self._applies(name, scene, len(frames))]
        columns = [self.table.metrics.index(name) for name in metrics]
        self.applied.update(metrics)
        shown = {}
        for number, (label, entrant) in enumerate(self.entrants.items() if metrics else ()):
            try:
                outcome = entrant(scene.name, frames)
                fused = _as_levels(outcome.image, frames[0], sources[0][1], self.data_range)
                scores = self._score(sources, fused, metrics, truth)
            except Exception as error:  # A user's function may raise anything.
                report(self.table, scene.name, label, error)
            else:
                self.table.values[row, number, columns] = list(scores.values())
                self.table.seconds[row, number] = outcome.seconds
                if self.looks:
                    shown[label] = fused, outcome.decisions
            yield
        if shown:
            images, look = [levels for _, levels in sources], self.looks[scene.name]
            try:
                views = draw_views(images, shown, truth[1] if truth else None, look, REPORT_SIZE)
            except ValueError as error:
                report(self.table, scene.name, None, error)
            else:
                self.table.pictures[scene.name] = encode(views)

    def _score(
        self, sources: list[Named], fused: Array, metrics: list[str], truth: Named | None
    ) -> dict[str, float]:
        name, first = sources[0]
        if fused.shape[:2] != first.shape[:2]:
            raise ValueError(
                f"the result has shape {fused.shape}, but {name} has {first.shape}; they must match"
            )

        def inside(image: Named) -> Named:
            return image[0], without_border(image[1], self.border)

        result, reference = inside(("the result", fused)), inside(truth) if truth else None
        return score(list(map(inside, sources)), result, metrics, reference, self.table.colour, None)

    def _load(self, scene: Scene) -> tuple[list[Array], list[Named], Named | None]:
        """Return the frames as they are, and the frames and the truth as the metrics take them."""
        frames = load_sources(scene.sources)
        if len(frames) < 2:
            raise ValueError(f"a scene needs at least two frames, but this has {len(frames)}")
        images = frames + ([] if scene.truth is None else [load(scene.truth, "truth")])
        levels = [(name, to_levels(image, name, self.data_range)) for name, image in images]
        first, shape = frames[0][0], frames[0][1].shape
        without_border(frames[0][1], self.border)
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
                report(self.table, scene.name, None, error)
            return False
        return True


def _as_levels(image: Array, frame: Array, levels: Array, data_range: float | None) -> Array:
    """Bring a result to 0..255 and clip it, as saving it would. `levels` are those of the input `frame`."""
    if image.dtype.kind not in "uif":
        raise TypeError(f"the result has dtype {image.dtype}; return an image")
    top = 255.0 if frame.dtype == np.uint8 else data_range or 1.0
    if image.dtype != frame.dtype and image.dtype != np.uint8:
        # np.mean(frames) keeps the frames' scale, and a network returns 0..1: the brightness tells which.
        own = white(image.dtype) if image.dtype.kind in "uf" else 255.0
        top = min(top, own, key=lambda scale: abs(image.mean() * 255 / scale - levels.mean()))
    if image.dtype != np.uint8:
        image = np.where(np.isinf(image), np.nan, np.clip(image, 0.0, top))
    return to_levels(image, "the result", top)
