"""Images and lazy stacks as napari's image layers take them. Nothing here needs napari or Qt."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from types import EllipsisType
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike

from mfif.core.arrays import white
from mfif.io import Metadata
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.backend import sample_grid

T = TypeVar("T")
Index = int | slice
LayerData = tuple[object, dict[str, object], str]
"""A layer's data, its keyword arguments and its kind, as napari's readers return them."""

COARSEST = 2_000_000
"""The most pixels in an image's coarsest level: a screen's. Without levels, each dab redraws them all."""
READER = "mfif reader"
"""The entry of a lazy layer's metadata that holds its `LastImage`."""
CHANNEL_COLOURS = "green", "magenta", "cyan", "yellow", "red", "blue"


class LastImage:
    """Reads images by their indices and keeps the last, which each channel and each level asks for anew."""

    def __init__(self, read: Callable[..., Array]) -> None:
        self._read = read
        self._last: tuple[tuple[int, ...], Array] | None = None
        self.hurried: Callable[[], bool] = lambda: False
        """Tells whether the caller would rather have the last image again than wait for the right one."""

    def __call__(self, *at: int) -> Array:
        last = self._last
        return last[1] if last and self.hurried() else self.load(at)

    def holds(self, at: tuple[int, ...]) -> bool:
        return self._last is not None and self._last[0] == at

    def load(self, at: tuple[int, ...]) -> Array:
        last = self._last
        if last is None or last[0] != at:
            self._last = last = at, self._read(*at)
        return last[1]


@dataclasses.dataclass(frozen=True)
class LazyArray:
    """An array whose first axes count images, which are read only when they are indexed."""

    read: Callable[..., Array]
    """Takes an index along each of those axes."""
    counts: tuple[int, ...]
    image_shape: tuple[int, ...]
    dtype: np.dtype[np.generic]

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.counts, *self.image_shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.counts[0]

    def __getitem__(self, key: Index | EllipsisType | tuple[Index | EllipsisType, ...]) -> Array:
        given = list(key) if isinstance(key, tuple) else [key]
        gap = given.index(...) if ... in given else len(given)
        keys = [part for part in given if part is not ...]
        keys[gap:gap] = [slice(None)] * (self.ndim - len(keys))
        within = tuple(keys[len(self.counts) :])
        picked = [np.arange(count)[key] for count, key in zip(self.counts, keys, strict=False)]
        if not any(map(np.ndim, picked)):
            return self.read(*map(int, picked))[within]
        lengths = [len(numbers) for numbers in picked if np.ndim(numbers)]
        out = np.empty((*lengths, *np.broadcast_to(0, self.image_shape)[within].shape), self.dtype)
        for at, numbers in zip(np.ndindex(*lengths), itertools.product(*map(np.ravel, picked)), strict=True):
            out[at] = self.read(*map(int, numbers))[within]
        return out

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)

    def part(self, key: tuple[Index, ...]) -> "LazyArray":
        """Return the lazy array of ``image[key]`` for each image."""
        shape = np.broadcast_to(0, self.image_shape)[key].shape
        return dataclasses.replace(self, read=lambda *at: self.read(*at)[key], image_shape=shape)


@dataclasses.dataclass(frozen=True)
class Look:
    """How one layer shows an image's colours, or one of its channels."""

    channel: Index
    label: str
    options: dict[str, object]


def looks(image: Array, metadata: Metadata) -> list[Look]:
    """Return one look for a grey or RGB (H, W, C) image, and one for each channel of any other."""
    count, full = image.shape[2], white(image.dtype)
    sample = image[sample_grid(image.shape)]
    if count == 3 and not metadata.channels:
        # A camera's 12 bits in a 16-bit file would be almost black.
        top = full if full / 16 < sample.max() <= 1.25 * full or full == 255 else float(sample.max()) or 1
        return [Look(slice(None), "", {"rgb": True, "contrast_limits": (0, top)})]
    found = []
    for channel in range(count):
        name, colour = _entry(metadata.channels, channel), _entry(metadata.channel_colours, channel)
        limits = _entry(metadata.display_ranges, channel)
        low, high = limits or (float(image[..., channel].min()), float(image[..., channel].max()))
        options: dict[str, object] = {"rgb": False, "contrast_limits": (low, high if high > low else low + 1)}
        if count > 1:
            usual = CHANNEL_COLOURS[channel % len(CHANNEL_COLOURS)]
            options |= {"colormap": f"#{bytes(colour).hex()}" if colour else usual, "blending": "additive"}
        found.append(Look(channel, f" {name or channel}" * (count > 1), options))
    return found


def _entry(values: Sequence[T], channel: int) -> T | None:
    return values[channel] if channel < len(values) else None


def image_layers(
    name: str, images: Array | LazyArray, shown: list[Look], **options: object
) -> Iterator[LayerData]:
    """Yield a layer for each look of an (H, W, C) image, or of a lazy array of such.

    A large image gets coarser levels. They are views, so they cost nothing and follow every stroke.
    """
    lazy = isinstance(images, LazyArray)
    part = images.part if isinstance(images, LazyArray) else images.__getitem__
    steps = [1]
    while math.prod(images.shape[-3:-1]) > COARSEST * steps[-1] ** 2:
        steps.append(2 * steps[-1])
    for look in shown:
        levels = [part((slice(None, None, step), slice(None, None, step), look.channel)) for step in steps]
        settings = {**look.options, **options, "name": name + look.label, "multiscale": len(levels) > 1}
        if lazy:
            settings["projection_mode"] = "none"
        yield levels if len(levels) > 1 else levels[0], settings, "image"
