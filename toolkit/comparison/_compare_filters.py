"""The public `compare_filters`."""

import contextlib
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import cast

import numpy as np

import mfif
from mfif.comparison._contenders import labelled, with_labels
from mfif.comparison._filter_settings import Filter, FilterEntry
from mfif.comparison._filter_tasks import TASKS, Trial
from mfif.comparison._result import Comparison
from mfif.comparison._run import report
from mfif.comparison.columns import column
from mfif.comparison.scene import Image, load
from mfif.comparison.views import DIFFERENCE_GAIN, REPORT_SIZE, Inset, Look, draw_results, encode
from mfif.core.arrays import positive, whole
from mfif.core.progress import progress as show_progress
from mfif.io import find_images
from mfif.kernels.runtime.arrays import Array
from mfif.metrics.levels import to_levels
from mfif.metrics.scoring import loss

# Settings are searched on the middles of a few images, so that the search costs the same for any data set.
SEARCH_IMAGES, SEARCH_SIDE = 8, 192
LEAST_SIDE = 16
_UNUSABLE = ValueError, TypeError, OSError, MemoryError


def compare_filters(
    images: Image | Iterable[Image] | Mapping[str, Image],
    *,
    filters: FilterEntry | Iterable[FilterEntry] | Mapping[str, FilterEntry] | None = None,
    task: str = "denoise",
    noise: float = 0.05,
    smoothing: float = 0.75,
    seed: int = 0,
    data_range: float | None = None,
    pictures: bool = True,
    insets: Sequence[Inset] | None = None,
    difference_gain: float = DIFFERENCE_GAIN,
    progress: bool = True,
) -> Comparison:
    """Run edge-preserving filters on the same images, each at its best setting, and score the results.

    Parameters
    ----------
    images : path, array, or an iterable or mapping of them
        Clean (H, W) or (H, W, C) images, their files, or a folder. A mapping's keys name them.
    filters : iterable or mapping, optional
        Each is the name of a filter in `mfif.filters`, a ``function(image)``, or ``(name or function,
        options)``. An option that is a list holds settings to try, and any other is fixed. A function gets
        and returns floats within 0..1, and gets `guide` in the task "refine" if it has that parameter. A
        mapping's keys label them. The default is every built-in filter.
    task : {"denoise", "edges", "refine"}
        Remove Gaussian noise, scored by `psnr` and `ssim`. Or keep edges while all remove the same share of
        the texture, scored by `edge_kept` and `psnr`. Or refine a rough decision map, scored by
        `boundary_error` in pixels. The first score chooses the settings.
    noise : float
        The standard deviation of the noise to remove, where white is 1.
    smoothing : float
        The share of the texture's contrast to remove in the task "edges", between 0 and 1.
    seed : int
        Of the noise and the decision maps.
    data_range : float, optional
        The value of white in the images that are not uint8. Floats within 0..1 need none.
    pictures, insets, difference_gain, progress
        As in `mfif.compare`. Differences are taken from the truth.

    Returns
    -------
    Comparison
        Its `settings` are those that were chosen. A failure does not stop the run: it is logged, and listed
        in `problems`.

    Examples
    --------
    >>> import mfif, scipy.ndimage, skimage.data
    >>> gaussian = scipy.ndimage.gaussian_filter, {"sigma": [0.25, 0.5, 1, 2]}
    >>> image = skimage.data.camera()[100:228, 200:328]
    >>> table = mfif.compare_filters([image], filters={"guided": "guided", "Gaussian": gaussian})
    >>> table.settings["Gaussian"], table.ranks["guided"]["psnr"]
    ({'sigma': 0.5}, 1.0)
    """
    if task not in TASKS:
        raise ValueError(f"task is {task!r}; choose from {', '.join(TASKS)}")
    noise, seed = positive(noise, "noise"), whole(seed, "seed", 0)
    if positive(smoothing, "smoothing") >= 1:
        raise ValueError(f"smoothing is {smoothing!r}; pass a share between 0 and 1")
    if data_range is not None:
        positive(data_range, "data_range")
    look, named = Look(insets, difference_gain), _named(images)
    entries = labelled(with_labels(dir(mfif.filters) if filters is None else filters))
    if not entries:
        raise ValueError("filters is empty; pass at least one")
    entrants = {label: Filter(entry) for label, entry in entries.items()}
    make_trial, metrics, summary = TASKS[task]
    values = np.full((len(named), len(entrants), len(metrics)), np.nan)
    table = Comparison(tuple(named), tuple(entrants), metrics, values, values[..., 0].copy(), "channels")
    table.remarks.append(summary.format(noise=noise, smoothing=smoothing))

    def trial_of(row: int, side: int | None = None) -> Trial:
        image = _read(named[table.scenes[row]], table.scenes[row], data_range, side)
        return make_trial(image, noise, np.random.default_rng([seed, row]))

    samples: list[Trial] = []
    # Every few images come first. The others stand in for those that cannot be used.
    for row in sorted(range(len(named)), key=lambda row: row % -(-len(named) // SEARCH_IMAGES)):
        if len(samples) < SEARCH_IMAGES:
            with contextlib.suppress(*_UNUSABLE):  # The run below reports it.
                samples.append(trial_of(row, SEARCH_SIDE))
    direction, unfiltered = column(metrics[0]).direction, []
    with show_progress(len(entrants) * (1 + len(named)), "run", quiet=not progress) as advance:
        for label, entrant in entrants.items():
            table.settings[label] = entrant.best_settings(
                samples, lambda v: float(loss(v, direction)), smoothing
            )
            advance()
        for row, name in enumerate(table.scenes):
            try:
                trial = trial_of(row)
            except _UNUSABLE as error:
                report(table, name, None, error)
                continue
            unfiltered.append(trial.scores[metrics[0]](trial.given))
            results = {}
            for number, (label, entrant) in enumerate(entrants.items()):
                try:
                    image, _, seconds = entrant.run(trial, table.settings[label], smoothing)
                    values[row, number] = [trial.scores[metric](image) for metric in metrics]
                except Exception as error:  # A user's function may raise anything.
                    report(table, name, label, error)
                else:
                    table.seconds[row, number] = seconds
                    if pictures:
                        results[label] = to_levels(image.clip(0, 1), label, None)
                advance()
            if results:
                _draw(table, name, trial, results, look)
    if unfiltered and task != "edges":
        table.remarks.append(
            f"Unfiltered, {metrics[0]} is {np.mean(unfiltered):.{column(metrics[0]).digits}f}."
        )
    return table


def _named(images: Image | Iterable[Image] | Mapping[str, Image]) -> dict[str, Image]:
    if isinstance(images, Mapping):
        named = {str(name): image for name, image in images.items()}
    else:
        # No axis is guessed: an array is one image, unless it has too many axes for that.
        single = isinstance(images, str | os.PathLike) or getattr(images, "ndim", 4) < 4
        listed: list[Image] = []
        for image in cast(Iterable[Image], [images] if single else images):
            listed += find_images(image) if isinstance(image, str | os.PathLike) else [image]
        stems = [image.stem if isinstance(image, Path) else str(n) for n, image in enumerate(listed, 1)]
        if len(set(stems)) < len(stems):
            stems = [str(image if isinstance(image, Path) else n) for n, image in enumerate(listed, 1)]
        named = dict(zip(stems, listed, strict=True))
    if not named:
        raise ValueError("images is empty; pass a folder, or at least one image")
    return named


def _read(image: Image, name: str, data_range: float | None, side: int | None) -> Array:
    """Return an image, or its middle square of that `side`, as float32 on the metrics' 256 levels."""
    name, pixels = load(image, f"image {name}")
    levels = to_levels(pixels, name, data_range)
    if min(levels.shape[:2]) < LEAST_SIDE:
        raise ValueError(
            f"{name} has shape {levels.shape}; pass images of at least {LEAST_SIDE} pixels a side"
        )
    if side:
        top, left = (max(size - side, 0) // 2 for size in levels.shape[:2])
        levels = levels[top : top + side, left : left + side]
    return levels / np.float32(255)


def _draw(table: Comparison, name: str, trial: Trial, results: dict[str, Array], look: Look) -> None:
    inputs = {"input": trial.given, "guide": trial.guide, "truth": trial.truth}
    given = {label: to_levels(image, label, None) for label, image in inputs.items() if image is not None}
    try:
        table.pictures[name] = encode(
            draw_results(given, results, ("the truth", given["truth"]), look, REPORT_SIZE)
        )
    except ValueError as error:
        report(table, name, None, error)
