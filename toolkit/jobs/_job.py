"""From a stack on disk to a fused image and its maps on disk, on whole frames or in tiles."""

import contextlib
import dataclasses
import functools
import importlib.util
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import mfif
from mfif.core.report import was_corrected
from mfif.io import (
    ALIGNED,
    FUSED,
    MAP,
    Metadata,
    Stack,
    check_distinct,
    check_format,
    check_output,
    is_path,
    is_zarr,
    to_levels,
    write_images,
)
from mfif.jobs._choice import checked_choice
from mfif.jobs._decode_ahead import decoding_ahead
from mfif.jobs._layers import check_layers_of, saving_layers
from mfif.jobs._record import Fingerprint, Record, fingerprint
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.threads import thread_count

MAPS = ("index", "depth", "confidence")
MODELS = ("model", "restore")
"""The options that may name a file."""
HUGE = 50_000_000
"""The pixels that must be decoded at once, from which a stack is fused in tiles to save gigabytes."""

Progress = Callable[[int, int | None], object]
Result = tuple[Path, Array, Metadata]


@dataclasses.dataclass(frozen=True)
class Job:
    """One stack, how to fuse it, and where the results go. `run` is `check`, `fuse` and `save` in turn."""

    stack: Stack
    output: Path = Path()
    """Not needed for `fuse` alone."""
    maps: Mapping[str, Path] = dataclasses.field(default_factory=dict)
    """Where to write any of the `MAPS`."""
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """The keyword arguments of `mfif.fuse`."""
    quality: int = 95
    overwrite: bool = False
    tiles: bool | None = None
    """Whether to fuse tile by tile. By default a huge stack is, if its files and the method allow that."""
    depth_unit: str = "frame"
    """Of the depth map: "frame", or "um" for micrometres from the first frame."""
    z_step: float | None = None
    """The distance in micrometres between the files' frames, taken or not, in place of what they say."""
    record: Record | None = None
    """What `make_record` gives, if that is known already."""
    layers: Path | None = None
    """Where to write a layered TIFF, with the result above the aligned frames."""
    choice: Path | None = None
    """An image of frame numbers by which to retouch the result; see `mfif.retouching.read_choice`."""

    def __post_init__(self) -> None:
        for name in ("output", "layers", "choice"):  # Like all paths in the library, they may be text.
            if (path := getattr(self, name)) is not None:
                object.__setattr__(self, name, Path(path))
        object.__setattr__(self, "maps", {name: Path(path) for name, path in self.maps.items()})

    def run(self, progress: Progress | None = None) -> "mfif.Fusion":
        """Write all results or none, and return the fusion. It has maps only if one was asked for."""
        self.check()
        fusion = self.fuse(progress, maps=bool(self.maps))
        self.save(fusion)
        return fusion

    def check(self) -> None:
        """Raise for whatever can be known to fail before any long work."""
        self.check_paths()
        self.check_frames()
        self._check_formats()
        if self.layers:
            check_layers_of(self.layers, self.stack, self.in_tiles)

    def check_frames(self) -> None:
        """Raise unless the stack has the frames and the spacing that the options need."""
        z_step = self.metadata.z_step or self.z_step or self.stack.z_step()
        if unknown := set(self.maps) - set(MAPS):
            raise ValueError(f"there is no {min(unknown)} map; choose from {', '.join(MAPS)}")
        if self.depth_unit not in ("frame", "um"):
            raise ValueError(f"depth_unit is {self.depth_unit!r}; pass 'frame' or 'um'")
        if self.depth_unit == "um" and "depth" in self.maps and not z_step:
            raise ValueError(f"{self.stack.paths[0]} does not give its Z step; pass --z-step for depth in µm")

    def fuse(self, progress: Progress | None = None, *, maps: bool = True) -> "mfif.Fusion":
        """Fuse without writing. ``progress(done, total)`` counts frames, or the tiles of a lazy result."""
        source = mfif.scaling.tiled_source(self.stack) if self.in_tiles else self.stack
        if self.choice is None:
            with (
                contextlib.nullcontext(source)
                if self.in_tiles
                else decoding_ahead(self.stack, self.reference) as frames
            ):
                return mfif.fuse(frames, full_output=maps or "report", progress=progress, **self.options)
        cropped = bool(self.options.get("crop"))
        choice = checked_choice(self.choice, self.stack, cropped=cropped, in_tiles=self.in_tiles)
        return mfif.retouch(
            source, mfif.fuse(source, full_output=True, progress=progress, **self.options), choice
        )

    def save(self, fusion: "mfif.Fusion") -> None:
        """Write a fusion of this stack, retouched or not, with the stack's metadata and with its maps."""
        self.check_paths()  # A long time may have passed.
        results = self.results(fusion)
        tiled = [result for result in results if self._written_in_tiles(result[0])]
        whole = [result for result in results if not self._written_in_tiles(result[0])]
        with contextlib.ExitStack() as drafts:
            if self.layers:
                drafts.enter_context(saving_layers(self.layers, self.stack, fusion, self.metadata))
            if tiled:
                from mfif.tiling import dask

                drafts.enter_context(dask.config.set(num_workers=thread_count()))
                drafts.enter_context(mfif.scaling.saving(tiled))
            write_images(whole, quality=self.quality)

    def results(self, fusion: "mfif.Fusion") -> list[Result]:
        """Return the path, the values and the metadata of the image and of each map."""
        image = self._with_alpha(fusion) if self.metadata.alpha else fusion.image
        mark = self.metadata.software.replace(FUSED, ALIGNED if was_corrected(fusion.report) else FUSED)
        results = [(self.output, image, dataclasses.replace(self.metadata, software=mark))]
        for name, path in self.maps.items():
            values = self._map(fusion, name)
            known = self.metadata.for_map((*values.shape, 1)[2])
            software = self.metadata.software.replace(FUSED, MAP)
            results.append((path, values, dataclasses.replace(known, software=software)))
        return results

    @property
    def paths(self) -> list[Path]:
        """Every file to be written."""
        return [self.output, *self.maps.values(), *filter(None, [self.layers])]

    @property
    def reference(self) -> int:
        """The number of the frame that the others are aligned to."""
        count, reference = len(self.stack), self.options.get("reference")
        if count < 2:
            channels = len(self.stack.metadata(0).channels)
            remedy = f"; if its {channels} channels are the frames, pass --focus-axis C" * (channels > 1)
            raise ValueError(f"fusion needs at least two frames, but got only {self.stack.names[0]}{remedy}")
        if reference is not None and reference not in range(-count, count):
            which = "frames that are taken" if self.stack.selection.frames else "frames"
            raise ValueError(f"reference is {reference}, but the {which} are numbered 0 to {count - 1}")
        return count // 2 if reference is None else reference % count

    @functools.cached_property
    def metadata(self) -> Metadata:
        """What the fused image's file will say: all that the reference frame's does."""
        known = self.stack.metadata(self.reference)
        software = f"{FUSED} {self.record or self.make_record()}"
        z_step = self.stack.spacing(self.z_step) if self.z_step else known.z_step
        return dataclasses.replace(known, software=software, z_step=z_step)

    def make_record(self, examine: Callable[[Path], Fingerprint] = fingerprint) -> Record:
        """Return the digests of all that decides the results, for their software tag."""
        options = {
            **self.options,
            **self._models,
            "device": None,
            "quality": self.quality if self.output.suffix.lower() in (".jpg", ".jpeg") else None,
            "depth_unit": None if self.depth_unit == "frame" else self.depth_unit,
            "z_step": self.z_step,
            "choice": self.choice,
            "bits": self.stack.selection.bits,
            "colour_space": self.stack.selection.colour_space,
        }
        return Record.of(self.stack, options, examine)

    @functools.cached_property
    def in_tiles(self) -> bool:
        """Whether `fuse` gives lazy arrays, which `save` computes tile by tile."""
        if self.tiles is not None:
            return self.tiles
        huge = self.stack.tiled and self.stack.chunk[0] * math.prod(self.stack.shape[1:3]) >= HUGE
        writable = all(path.suffix.lower() in (".tif", ".tiff", ".zarr") for path in self.paths)
        if self.layers or self.choice or not (huge and writable and importlib.util.find_spec("dask")):
            return False
        try:  # Nothing is read yet.
            mfif.fuse(mfif.scaling.tiled_source(self.stack), **{**self.options, "align": False})
        except ValueError:
            return False
        return True

    def check_paths(self, *others: Path) -> None:
        """Raise unless every result may be written, and any `others` that the caller will write."""
        paths = [*self.paths, *others]
        check_distinct(paths)
        inputs = {*self.stack.inputs, *self._models.values(), *filter(None, [self.choice])}
        stores = [source.resolve() for source in self.stack.inputs if is_zarr(source)]
        for path in paths:
            target = path.resolve()
            holds_input = is_zarr(path) and any(p.resolve().is_relative_to(target) for p in self.stack.inputs)
            if holds_input or any(map(target.is_relative_to, stores)):
                raise FileExistsError(
                    f"{path} overlaps the input, which is never changed; choose another name"
                )
            tiled = path not in others and self._written_in_tiles(path)
            (mfif.scaling.check_target if tiled else check_output)(path, inputs, overwrite=self.overwrite)

    @property
    def _models(self) -> dict[str, Path]:
        return {name: Path(path) for name, path in self.options.items() if name in MODELS and is_path(path)}

    def _written_in_tiles(self, path: Path) -> bool:
        return self.in_tiles or path.suffix.lower() == ".zarr"

    def _holds_floats(self, path: Path) -> bool:
        return self._written_in_tiles(path) or check_format(path) == "TIFF"

    def _check_formats(self) -> None:
        if not self._holds_floats(self.output):
            check_format(self.output, self.stack.shape[1:3])
            if self.stack.shape[3:] not in ((), (3,)):
                raise ValueError(f"cannot write {self.output}: the frames are not grey or RGB; write a .tif")
            if self.stack.dtype.kind == "f":
                to_levels(self.stack[self.reference], self.output)
        for name, path in self.maps.items():
            if name == "depth" and self.depth_unit == "um" and not self._holds_floats(path):
                raise ValueError(f"cannot write {path}: it cannot hold micrometres; write a .tif")
            if not self._holds_floats(path) and self._has_maps_for_each_channel():
                raise ValueError(f"cannot write {path}: each channel has its own {name} map; write a .tif")
            if not self._holds_floats(path) and check_format(path) == "JPEG":
                raise ValueError(
                    f"cannot write {path}: JPEG would alter the {name} map; write a .png or .tif"
                )

    def _has_maps_for_each_channel(self) -> bool:
        asked = self.options.get("separate_channels")
        by_default = len(self.metadata.channels) > 1 and self.options.get("focus_channel") is None
        return len(self.stack.shape) > 3 and (by_default if asked is None else asked)

    def _with_alpha(self, fusion: "mfif.Fusion") -> Array:
        opacity, (height, width) = self.stack.opacity(self.reference), fusion.image.shape[:2]
        assert opacity is not None
        # The shift is the crop's, or a little more if a badly exposed reference has stepped down.
        shift = np.rint(fusion.transforms[self.reference][:2, 2]).astype(int)
        left, top = shift.clip(0, np.subtract(opacity.shape, (height, width))[::-1])
        return np.dstack([fusion.image, opacity[top : top + height, left : left + width]])

    def _map(self, fusion: "mfif.Fusion", name: str) -> Array:
        last = len(self.stack) - 1
        if name == "index":
            return fusion.index.astype(np.min_scalar_type(last))
        if name == "confidence":
            return fusion.confidence
        if self.depth_unit == "um":
            step = self.z_step or self.stack.z_step() or 1
            return _in_steps(fusion.depth(), self.stack.numbers) * np.float32(step)
        # PNG has no floats, so there the last frame is white.
        return fusion.depth() if self._holds_floats(self.maps[name]) else fusion.depth() / last


def _in_steps(depth: Array, numbers: Sequence[int]) -> Array:
    """Return a depth among the frames with these `numbers`, with the frames between them counted too."""
    strides = np.abs(np.diff(numbers)).astype(np.float32)
    gaps = strides - strides.min()
    # Unlike np.interp, this leaves a Dask array lazy.
    return sum((gaps[k] * (depth - int(k)).clip(0, 1) for k in np.flatnonzero(gaps)), depth * strides.min())
