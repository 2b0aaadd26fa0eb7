"""Time-lapses and sets of positions, fused a stack at a time into one file."""

import collections
import contextlib
import dataclasses
import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from mfif.core.report import FrameRecord
from mfif.io import MAX_PIXELS, Coordinates, Stack, StrPath, check_series_format, open_series, writing_series
from mfif.jobs._job import Job, Progress
from mfif.kernels.runtime.threads import thread_count


def fuse_files(
    sources: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    maps: Mapping[str, StrPath] | None = None,
    depth_unit: str = "frame",
    z_step: float | None = None,
    focus_axis: str | None = None,
    max_pixels: int = MAX_PIXELS,
    plane_number: str | None = None,
    frames: str | None = None,
    bits: int | None = None,
    colour_space: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: object,
) -> None:
    """Fuse files into a file, as ``mfif fuse`` does, with only one stack's result in memory.

    Parameters
    ----------
    sources : path or iterable of paths
        What `mfif.io.open_stacks` takes. Time points and positions become axes of the result.
    output : path
        The fused image. It keeps the scale, the channels' names and how they are shown.
    maps : mapping, optional
        Where to write any of the maps "index", "depth" and "confidence".
    depth_unit : {"frame", "um"}
        The unit of the depth map.
    z_step : float, optional
        The micrometres between the files' frames, in place of what they say.
    focus_axis, max_pixels, plane_number, frames, bits, colour_space
        As in `mfif.io.open_stack`.
    overwrite : bool
        Whether to replace existing results. Inputs never are.
    progress : callable, optional
        Called as ``progress(done, total)``.
    **options
        Those of `mfif.fuse`.

    Examples
    --------
    >>> import mfif, numpy as np, tempfile, tifffile
    >>> movie = np.random.default_rng(0).integers(4096, size=(4, 3, 2, 32, 32), dtype=np.uint16)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tifffile.imwrite(f"{folder}/movie.tif", movie, imagej=True, metadata={"axes": "TZCYX"})
    ...     mfif.jobs.fuse_files(f"{folder}/movie.tif", f"{folder}/sharp.tif", method="max")
    ...     tifffile.imread(f"{folder}/sharp.tif").shape
    (4, 2, 32, 32)
    """
    stacks = open_series(
        sources,
        focus_axis=focus_axis,
        max_pixels=max_pixels,
        plane_number=plane_number,
        frames=frames,
        bits=bits,
        colour_space=colour_space,
    )
    paths = {name: Path(path) for name, path in (maps or {}).items()}
    job = Job(
        stacks[0], Path(output), paths, options, overwrite=overwrite, depth_unit=depth_unit, z_step=z_step
    )
    if is_series(stacks, job.output):
        run_series(job, stacks, progress)
    else:
        job.run(progress)


def is_series(stacks: Sequence[Stack], output: Path) -> bool:
    """Tell whether the result needs axes for time or position. A plate stays one, even with one image."""
    return len(stacks) > 1 or ("well" in dict(stacks[0].at) and output.name.lower().endswith(".ome.zarr"))


def run_series(
    job: Job, stacks: Sequence[Stack], progress: Progress | None = None
) -> list[Sequence[FrameRecord]]:
    """Run `job` on each of `stacks`, write all into the job's files, and return each stack's report.

    The stacks are those of `mfif.io.open_series`, position by position.
    """
    times = collections.Counter(map(_position, stacks))
    _check(job, stacks, times)
    # A map has four bytes a value.
    most_bytes = sum(math.prod(stack.shape[1:]) for stack in stacks) * max(job.stack.dtype.itemsize, 4)
    job = dataclasses.replace(job, record=job.make_record())
    total, done, reports = sum(map(len, stacks)), 0, []
    with contextlib.ExitStack() as files:
        writers = [files.enter_context(writing_series(path, times, most_bytes)) for path in job.paths]
        for stack in stacks:
            one = dataclasses.replace(job, stack=stack)
            step = progress and functools.partial(_overall, progress, done, len(stack), total)
            fusion = one.fuse(step, maps=bool(job.maps))
            _, images, known = zip(*one.results(fusion), strict=True)
            if one.in_tiles:
                from mfif.tiling import dask

                images = dask.compute(*images, num_workers=thread_count())
            for append, image, metadata in zip(writers, images, known, strict=True):
                append(np.asarray(image), metadata)
            done += len(stack)
            reports.append(fusion.report)
        job.check_paths()  # A long time may have passed.
    return reports


def _position(stack: Stack) -> Coordinates:
    return tuple((axis, index) for axis, index in stack.at if axis != "t")


def _check(job: Job, stacks: Sequence[Stack], times: Mapping[Coordinates, int]) -> None:
    if extra := set(job.paths) - {job.output, *job.maps.values()}:
        raise ValueError(f"cannot write {min(extra)} for several time points or positions; leave it out")
    for path in job.paths:
        check_series_format(path)
    job.check()
    if job.options.get("crop") and max(times.values()) > 1:
        raise ValueError(
            "time points share one file, so each cannot be cropped to its own area; use mfif batch"
        )
    first: dict[Coordinates, Stack] = {}
    for stack in stacks:
        dataclasses.replace(job, stack=stack).check_frames()
        model = first.setdefault(_position(stack), stack)
        if (stack.shape[1:], stack.dtype) != (model.shape[1:], model.dtype):
            raise ValueError(f"{stack.names[0]} and {model.names[0]} differ in size or type; use mfif batch")


def _overall(progress: Progress, before: int, frames: int, total: int, done: int, steps: int | None) -> None:
    progress(before + done * frames // (steps or frames), total)
