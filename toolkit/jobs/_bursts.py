"""Telling apart the bursts on a camera's card.

A pause in the shots' times marks a possible split, and only there is anything decoded. It is a split if the
scene changes there, or if the same parts of the picture come into focus again after it.
"""

import dataclasses
import functools
import itertools
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mfif.io import READ_ERRORS, Plane, Stack, Survey, time_taken
from mfif.kernels.runtime.arrays import Array

_MIN_PAUSE = 2.0  # seconds. Most cameras' times are whole seconds, so a burst has gaps of 1.
_LONG_PAUSE = 60.0  # seconds, which no rail or flash needs between frames
_PAUSE_RATIO = 3.0  # times the usual gap nearby
_NEARBY = 3  # gaps on either side

_PREVIEW_SIDE = 800  # pixels; reducing to about this size averages noise away
_UNLIT = 1 / 8  # of a neighbour's brightest value: more than five stops darker
_GRID = 64  # tiles along the longer side: enough to tell an object from what lies behind it
_MAX_SHIFT = 5  # tiles by which the camera may have moved between takes
_SAMPLES = 7  # shots that are looked at on either side of a pause
_FOCUS_RATIO = 1.5  # A tile was in focus if its detail was this much stronger than at the pause.
_MIN_SWEPT = 0.05  # of the detail's energy. So little would match some part of any picture by chance.
_MAX_MISMATCH = 0.5  # halfway between detail that returns exactly, and that which stays as at the pause


def find_bursts(planes: Sequence[Plane]) -> list[range]:
    """Return the numbers of each burst's frames, for shots in the order in which they were taken."""
    if len({plane.path for plane in planes}) < max(len(planes), 3) or _time(planes[0]) is None:
        return [range(len(planes))]  # The frames of one file, for example, have no times of their own.
    edges = [0, *_pauses([_time(plane) for plane in planes]), len(planes)]
    shots = _Shots(planes)
    starts = [0]
    for pause, end in itertools.pairwise(edges[1:]):
        if shots.differ(range(starts[-1], pause), range(pause, end)):
            starts.append(pause)
    return [range(*span) for span in itertools.pairwise([*starts, len(planes)])]


def check_one_burst(stack: Stack) -> None:
    """Raise, naming the bursts, if a stack holds several."""
    bursts = find_bursts(stack.planes)
    if len(bursts) > 1:
        spans = (
            (stack.paths[b.start : b.stop], stack.numbers[b.start], stack.numbers[b[-1]]) for b in bursts
        )
        listed = ", ".join(f"{_name(paths)} (--frames {first}-{last})" for paths, first, last in spans)
        raise ValueError(
            f"the shots are {len(bursts)} bursts, with a pause and a new scene or focus sweep between them: "
            f"{listed}; pick one, fuse each with mfif batch, or pass --one-stack"
        )


def split_bursts(found: Survey, files: Mapping[Path, Sequence[Plane]]) -> Survey:
    """Return a survey with a stack for each burst. An unreadable file counts with the bursts next to it."""
    stacks, left_out = {}, dict(found.left_out)
    for label, paths in found.stacks.items():
        sound = [place for place, path in enumerate(paths) if files[path]]
        bursts = [] if found.from_scanner else find_bursts([files[paths[place]][0] for place in sound])
        if len(bursts) < 2:
            stacks[label] = paths
            continue
        bounds = [-1, *sound, len(paths)]
        for burst in bursts:
            members = paths[bounds[burst.start] + 1 : bounds[burst.stop + 1]]
            if len(members) == 1:
                left_out[members[0]] = "a single shot, beside the bursts"
            else:
                stacks[f"{label}_{_name(members)}".removeprefix("_")] = members
    return dataclasses.replace(found, stacks=stacks, left_out=left_out)


def _name(paths: Sequence[Path]) -> str:
    """Return a name such as ``IMG_0041-IMG_0080``."""
    return "-".join(dict.fromkeys((paths[0].stem, paths[-1].stem)))


def _time(plane: Plane) -> float | None:
    try:
        metadata = plane.metadata()
    except READ_ERRORS:  # It matters only if this becomes a stack's reference, which then reports it.
        return None
    return None if metadata.from_stage else time_taken(metadata)


def _pauses(times: Sequence[float | None]) -> list[int]:
    """Return the numbers of the shots that follow a pause."""
    gaps = [0 if a is None or b is None else abs(b - a) for a, b in itertools.pairwise(times)]
    pauses = []
    for number, gap in enumerate(gaps):
        sides = gaps[max(number - _NEARBY, 0) : number], gaps[number + 1 : number + 1 + _NEARBY]
        usual = min(statistics.median_low(side) for side in sides if side)
        if gap > min(max(_MIN_PAUSE, _PAUSE_RATIO * usual), _LONG_PAUSE):
            pauses.append(number + 1)
    return pauses


class _Shots:
    """Previews of the shots, decoded on request.

    A shot that is damaged, or black because the flash did not fire, says nothing and is passed over.
    """

    def __init__(self, planes: Sequence[Plane]) -> None:
        self.planes = planes
        self.preview = functools.lru_cache(4)(self._preview)
        self.peak = functools.cache(lambda number: float(self.preview(number).max()))
        self.detail = functools.cache(lambda number: _detail(self.preview(number)))

    def differ(self, first: range, second: range) -> bool:
        """Tell whether the shots before a pause and those after it are two bursts."""
        from mfif.alignment import same_scene

        dark = _UNLIT * max(map(self.peak, (*first[-2:], *second[:2])))
        before, after = (
            list(itertools.dropwhile(lambda number: self.peak(number) <= dark, run))
            for run in (first[::-1], second)
        )
        if not (before and after):
            return False
        if self.planes[before[0]].stored_shape != self.planes[after[0]].stored_shape:
            return True
        if not same_scene(self.preview(before[0]), self.preview(after[0])):
            return True
        return self._repeats(before, after) or self._repeats(after, before)

    def _repeats(self, run: list[int], other: list[int]) -> bool:
        """Tell whether `other` has in focus what `run` has only far from the pause. Both start at it."""
        # Touching the camera may have shaken the nearest shot.
        at_pause = self._best_detail(run[: 2 if len(run) > 3 else 1])
        return _mismatch(at_pause, self._best_detail(run), self._best_detail(other)) < _MAX_MISMATCH

    def _best_detail(self, run: list[int]) -> Array:
        picks = (run[pick] for pick in np.linspace(0, len(run) - 1, _SAMPLES).round().astype(int))
        shape, dark = self.planes[run[0]].stored_shape, _UNLIT * self.peak(run[0])
        usable = (n for n in picks if self.planes[n].stored_shape == shape and self.peak(n) > dark)
        return np.max([self.detail(number) for number in usable], axis=0)

    def _preview(self, number: int) -> Array:
        """Return a small grey image from 0 to 1, as the sensor saw it, since the orientation tag can flip."""
        try:
            pixels = np.atleast_3d(dataclasses.replace(self.planes[number], orientation=1).read(alpha=False))
        except READ_ERRORS:  # The one burst that holds the file will report it.
            return np.zeros((1, 1), np.float32)
        white = np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1
        return np.nan_to_num(_reduced(pixels[..., pixels.shape[2] // 2], _PREVIEW_SIDE)).clip(0) / white


def _reduced(values: Array, side: int) -> Array:
    """Return the means of square blocks, of which at least `side` fit along the longer side."""
    block = min(max(max(values.shape) // side, 1), *values.shape)
    rows, columns = (length // block for length in values.shape)
    bands = values[: rows * block, : columns * block].reshape(rows, block, -1).mean(1, dtype=np.float32)
    return bands.reshape(rows, columns, block).mean(2)


def _detail(grey: Array) -> Array:
    """Return the strength of fine detail in each tile, whatever the exposure."""
    padded = np.pad(grey, 1, "edge")
    energy = (np.diff(padded, 2, axis=0)[:, 1:-1] + np.diff(padded, 2, axis=1)[1:-1]) ** 2
    return np.sqrt(_reduced(energy, _GRID)) / grey.mean()


def _mismatch(at_pause: Array, best: Array, other: Array) -> float:
    """Compare `other` with `best` in the tiles that have gone out of focus by the pause, at the best shift.

    The result is 0 if they agree, and 1 if `other` is as far from `best` as `at_pause` is.
    """
    swept = best > _FOCUS_RATIO * at_pause
    lost = (best - at_pause)[swept]
    if np.square(lost).sum() <= _MIN_SWEPT * np.square(best).sum():
        return 1.0
    shifts = sliding_window_view(np.pad(other, _MAX_SHIFT, "edge"), best.shape)
    return float(np.abs(shifts[..., swept] - best[swept]).sum(-1).min() / lost.sum())
