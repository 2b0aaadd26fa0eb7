"""Finding the stacks under a folder, naming their results, and telling which are already fused."""

import dataclasses
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from mfif.io import (
    FUSED,
    MAP,
    MAX_PIXELS,
    PLANE_NUMBER,
    READ_ERRORS,
    Plane,
    Stack,
    group_by_name,
    is_deep,
    is_zarr,
    list_images,
    natural_key,
    read_header,
    read_headers,
    restarting_number,
    split_stacks,
)
from mfif.jobs._job import Job


class Outcome(NamedTuple):
    """What became of one stack."""

    name: str
    """The path of its result within the output folder, without the suffix."""
    status: Literal["fused", "skipped", "ignored", "failed"]
    message: str = ""
    seconds: float = 0.0


@dataclasses.dataclass(frozen=True)
class Batch:
    """Every stack under `root`, to be fused into the same place under `folder`. Both paths are absolute."""

    root: Path
    folder: Path
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """The keyword arguments of `mfif.fuse`."""
    suffix: str = ".tif"
    maps: Sequence[str] = ()
    plane_number: re.Pattern[str] = PLANE_NUMBER
    focus_axis: str | None = None
    max_pixels: int = MAX_PIXELS
    quality: int = 95
    overwrite: bool = False

    def plan(self) -> Iterator[Outcome | tuple[str, Job]]:
        """Yield a named job for each stack that needs fusing, and an outcome for each of the rest."""
        if not self.root.exists():
            raise FileNotFoundError(f"there is no folder or file {self.root}")
        if self.root == self.folder:
            raise ValueError(f"{self.folder} holds the frames; choose another folder for the results")
        if self.folder.is_file():
            raise FileExistsError(f"{self.folder} is a file; name a folder for the results")
        taken: set[str] = set()
        found = self._walk(self.root, set()) if self.root.is_dir() else self._among([self.root], True)
        for item in found:
            if isinstance(item, Outcome):
                yield item
                continue
            name, job = item[0], self._job(*item)
            paths = {str(path).casefold() for path in job.paths}
            among_frames = job.output.is_relative_to(self.root) and not self.folder.is_relative_to(self.root)
            if paths & taken or among_frames:
                yield Outcome(name, "failed", f"{job.output} is taken; rename this stack's file or folder")
            else:
                yield done if isinstance(done := resumed(name, job), Outcome) else (name, job)
            taken |= paths

    def _walk(self, folder: Path, seen: set[Path]) -> Iterator[Outcome | tuple[str, Stack]]:
        if folder.resolve() in seen or folder.resolve() == self.folder:
            return
        seen.add(folder.resolve())  # Links can form a loop.
        if is_zarr(folder):
            yield Outcome(self._name(folder, is_file=False), "ignored", "a Zarr store; use mfif fuse for it")
            return
        try:
            images = list_images(folder)
            inner = [path for path in folder.iterdir() if path.is_dir() and not path.name.startswith(".")]
        except OSError as error:
            yield Outcome(self._name(folder, is_file=False), "failed", str(error))
            return
        for label, paths in group_by_name(images, self.plane_number).items():
            yield from self._among(paths, bool(label) or not inner, label)
        for path in sorted(inner, key=natural_key):
            yield from self._walk(path, seen)

    def _among(self, paths: list[Path], leaf: bool, label: str = "") -> Iterator[Outcome | tuple[str, Stack]]:
        """Yield the stacks in some files of a folder: each deep file's own, and one of the loose frames."""
        errors: dict[Path, Exception] = {}
        files = read_headers(paths, self.max_pixels, self.focus_axis, errors.__setitem__)
        files = [file for file in files if not file[0].software.startswith((FUSED, MAP))]
        loose = [file for file in files if not is_deep(file)]
        for file in filter(is_deep, files):
            yield from _stacks(self._name(file[0].path), file)
        name = self._name(paths[0].with_name(label) if label else paths[0].parent, is_file=False)
        stray = len(loose) == 1 and (len(files) > 1 or not leaf)  # an overview picture, for example
        if errors and loose and not stray:  # The unreadable file is probably one of the frames.
            yield Outcome(name, "failed", str(next(iter(errors.values()))))
            return
        for path, error in errors.items():
            yield Outcome(self._name(path), "failed", str(error))
        if stray:
            yield Outcome(self._name(loose[0][0].path), "ignored", "a single image, beside the stacks")
        elif starts := restarting_number([file[0].path for file in loose]):
            cause = f"by their names, {starts[0].name} and {starts[1].name} begin different stacks"
            remedy = r"give --plane-number the part that changes within a stack, such as '\d+$'"
            yield Outcome(name, "failed", f"{cause}; {remedy}")
        elif loose:
            yield from _stacks(name, [plane for file in loose for plane in file])

    def _name(self, path: Path, is_file: bool = True) -> str:
        if is_file:
            path = path.with_name(re.sub(r"(?i)(\.ome)?\.\w+$", "", path.name))
        inside = path != self.root and path.is_relative_to(self.root)
        return path.relative_to(self.root).as_posix() if inside else path.name

    def _job(self, name: str, stack: Stack) -> Job:
        lossless = ".tif" if self.suffix == ".jpg" else self.suffix
        maps = {kind: self.folder / f"{name}_{kind}{lossless}" for kind in self.maps}
        output = self.folder / (name + self.suffix)
        return Job(stack, output, maps, self.options, self.quality, self.overwrite, tiles=False)


def resumed(name: str, job: Job) -> Outcome | Job:
    """Skip a finished job, and let an interrupted one replace the files that it had written."""
    existing = [path for path in job.paths if os.path.exists(path)]  # noqa: PTH110  (It never raises.)
    marks = [_software(path) for path in existing]
    if job.overwrite or not existing or not all(mark.startswith((FUSED, MAP)) for mark in marks):
        return job
    if existing[0] == job.output and marks[0] != job.mark:
        cause = f"{job.output} was made with other options or frames"
        return Outcome(name, "failed", f"{cause}; choose another folder, or pass --overwrite")
    if existing != job.paths:
        return dataclasses.replace(job, overwrite=True)
    if max(path.stat().st_mtime for path in job.stack.inputs) > job.output.stat().st_mtime:
        return Outcome(name, "skipped", "its frames are newer than its result; --overwrite fuses it again")
    return Outcome(name, "skipped")


def _stacks(name: str, planes: list[Plane]) -> Iterator[Outcome | tuple[str, Stack]]:
    try:
        stacks = split_stacks(planes)
    except READ_ERRORS as error:
        yield Outcome(name, "failed", str(error))
    else:
        yield from ((f"{name}_{label}" if label else name, stack) for label, stack in stacks.items())


def _software(path: Path) -> str:
    try:
        return read_header(path, sys.maxsize)[0].software
    except READ_ERRORS:
        return ""
