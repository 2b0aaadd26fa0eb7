"""Finding the stacks under a folder, and naming their results."""

import collections
import dataclasses
import functools
import importlib.util
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mfif.io import (
    FUSED,
    MAP,
    MAX_PIXELS,
    READ_ERRORS,
    Plane,
    Selection,
    Stack,
    is_deep,
    is_zarr,
    list_planes,
    list_videos,
    natural_key,
    read_headers,
    split_stacks,
    survey,
)
from mfif.jobs._bursts import split_bursts
from mfif.jobs._job import Job
from mfif.jobs._record import fingerprint
from mfif.jobs._resume import Outcome, resumed

Found = Outcome | tuple[str, Stack]


@dataclasses.dataclass(frozen=True)
class Batch:
    """Every stack under `root`, to be fused into the same place under `folder`."""

    root: Path
    folder: Path
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """The keyword arguments of `mfif.fuse`."""
    suffix: str = ".tif"
    maps: Sequence[str] = ()
    plane_number: re.Pattern[str] | None = None
    focus_axis: str | None = None
    max_pixels: int = MAX_PIXELS
    quality: int = 95
    overwrite: bool = False
    depth_unit: str = "frame"
    z_step: float | None = None
    selection: Selection = dataclasses.field(default_factory=Selection)
    one_stack: bool = False
    """Whether to take a folder's shots for one stack, even where they look like several bursts."""

    def __post_init__(self) -> None:
        for name in ("root", "folder"):  # A cluster's workers have another working folder.
            object.__setattr__(self, name, Path(getattr(self, name)).resolve())

    def plan(self) -> Iterator[Outcome | tuple[str, Job]]:
        """Yield a named job for each stack that needs fusing, and an outcome for each of the rest."""
        if not self.root.exists():
            raise FileNotFoundError(f"there is no folder or file {self.root}")
        if self.root == self.folder:
            raise ValueError(f"{self.folder} holds the frames; choose another folder for the results")
        if self.folder.is_file():
            raise FileExistsError(f"{self.folder} is a file; name a folder for the results")
        taken: set[str] = set()
        examine = functools.lru_cache(1)(fingerprint)  # The stacks of one file come one after another.
        for item in self._walk() if self.root.is_dir() else self._among(self.root.parent, [self.root], True):
            if isinstance(item, Outcome):
                yield item
                continue
            name, job = item[0], self._job(*item)
            paths = {str(path).casefold() for path in job.paths}
            among_frames = job.output.is_relative_to(self.root) and not self.folder.is_relative_to(self.root)
            if paths & taken or among_frames:
                yield Outcome(name, "failed", f"{job.output} is taken; rename this stack's file or folder")
                continue
            taken |= paths
            try:
                left = resumed(name, dataclasses.replace(job, record=job.make_record(examine)))
            except OSError as error:
                left = Outcome(name, "failed", str(error))
            yield left if isinstance(left, Outcome) else (name, left)

    def _walk(self) -> Iterator[Found]:
        """Visit links after all real folders, so that a stack's result has its real name."""
        seen: dict[Path, Path] = {}
        pending = collections.deque([self.root])
        while pending:
            folder = pending.popleft()
            name = self._name(folder, is_file=False)
            if folder.resolve() == self.folder:
                continue
            if (first := seen.setdefault(folder.resolve(), folder)) != folder:
                yield Outcome(name, "ignored", f"a link to {self._name(first, is_file=False)}")
                continue
            if is_zarr(folder):
                yield from self._among(folder.parent, [folder], True)
                continue
            try:
                images, inner = list_planes(folder, self.plane_number)
                videos = list_videos(folder)
            except OSError as error:
                yield Outcome(name, "failed", str(error))
                continue
            yield from self._among(folder, images, not inner)
            for video in videos:
                if importlib.util.find_spec("av"):
                    yield from self._among(folder, [video], True)
                else:
                    yield Outcome(self._name(video), "ignored", "a video, which needs mfif's media extra")
            inner.sort(key=natural_key)
            pending.extendleft(path for path in reversed(inner) if not path.is_symlink())
            pending.extend(path for path in inner if path.is_symlink())

    def _among(self, folder: Path, paths: list[Path], leaf: bool) -> Iterator[Found]:
        """Yield the stacks in a folder's files: each deep file's own, and those of the loose frames."""
        errors: dict[Path, Exception] = {}
        files = read_headers(paths, self.max_pixels, self.focus_axis, errors.__setitem__)
        files = [file for file in files if not file[0].software.startswith((FUSED, MAP))]
        for file in filter(is_deep, files):
            yield from _stacks(self._name(file[0].path), file, self.selection)
        shallow = {file[0].path: file for file in files if not is_deep(file)}
        loose = {path: shallow.get(path, ()) for path in paths if path in shallow or path in errors}
        try:
            found = survey(loose, self.plane_number)
            found = found if self.one_stack else split_bursts(found, loose)
        except READ_ERRORS as error:
            yield Outcome(self._name(folder, is_file=False), "failed", str(error))
            return
        for path, what in found.notices():
            yield Outcome(self._name(path), "ignored", what)
        for label, members in found.stacks.items():
            name = self._name(folder / label, is_file=False)
            broken = [path for path in members if path in errors]
            sound = [path for path in members if path not in errors]
            others = len(files) > 1 or not leaf
            stray = len(sound) == 1 and others and not label  # an overview picture, for example
            if broken and sound and not stray:  # The unreadable file is probably one of the frames.
                yield Outcome(name, "failed", str(errors[broken[0]]))
                continue
            yield from (Outcome(self._name(path), "failed", str(errors[path])) for path in broken)
            if stray:
                yield Outcome(self._name(sound[0]), "ignored", "a single image, beside the stacks")
            elif sound:
                # Fusing a plane with itself keeps it whole.
                planes = found.planes(label, loose) * (1 + found.is_one_plane_channel(label))
                yield from _stacks(name, planes, self.selection)

    def _name(self, path: Path, is_file: bool = True) -> str:
        if is_file:
            path = path.with_name(re.sub(r"(?i)(\.ome)?\.\w+$", "", path.name))
        inside = path != self.root and path.is_relative_to(self.root)
        return path.relative_to(self.root).as_posix() if inside else path.name

    def _job(self, name: str, stack: Stack) -> Job:
        lossless = ".tif" if self.suffix == ".jpg" else self.suffix
        maps = {kind: self.folder / f"{name}_{kind}{lossless}" for kind in self.maps}
        return Job(
            stack,
            self.folder / (name + self.suffix),
            maps,
            self.options,
            self.quality,
            self.overwrite,
            depth_unit=self.depth_unit,
            z_step=self.z_step,
        )


def _stacks(name: str, planes: list[Plane], selection: Selection) -> Iterator[Found]:
    try:
        stacks = split_stacks(planes, selection)
    except READ_ERRORS as error:
        yield Outcome(name, "failed", str(error))
        return
    deep = any(len(stack) > 1 for stack in stacks.values())
    for label, stack in stacks.items():
        full = f"{name}_{label}" if label else name
        yield (
            Outcome(full, "ignored", "an image with no Z axis") if deep and len(stack) == 1 else (full, stack)
        )
