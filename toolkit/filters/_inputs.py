"""What every filter does before and after its kernels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mfif.core.arrays import SameKind, arranged, check_values, white
from mfif.kernels.devices import choose_backend
from mfif.kernels.runtime.arrays import DeviceArray
from mfif.kernels.runtime.backend import CPU, Backend, on_gpu

Filter = Callable[..., SameKind]
Settings = dict[str, Any]
"""A filter's arguments by name."""


@dataclass(frozen=True)
class Inputs:
    """A filter's checked image and guide, both contiguous (H, W, C) arrays on `backend`."""

    image: DeviceArray
    guide: DeviceArray
    backend: Backend
    channel_axis: int | None
    """Where the caller's image had its channels; None if it was 2-D."""
    copied: bool
    """Whether `image` is a copy on the CPU that the filter may overwrite."""

    @property
    def white(self) -> float:
        """The guide's value that range parameters call 1."""
        return white(self.guide.dtype)

    def check(self) -> None:
        """Raise if either holds NaN or infinity."""
        check_values(self.image, "image", self.backend)
        if self.guide is not self.image:
            check_values(self.guide, "guide", self.backend)

    def result(self, filtered: DeviceArray) -> SameKind:
        """Return an (H, W, C) array of the image's dtype in the form that the caller passed."""
        result = self.backend.get_image(filtered, self.channel_axis)
        if self.backend is not CPU:  # The check waits for the GPU, which would idle if it came first.
            self.check()
        return result


def prepare(
    name: str,
    image: ArrayLike,
    guide: ArrayLike | None,
    channel_axis: int | None,
    device: str | None,
    *,
    cuda: bool = False,
) -> Inputs:
    """Check the arguments that all filters share. `cuda` says that filter `name` has GPU kernels."""
    if not cuda and (device == "cuda" or on_gpu(image)):
        raise ValueError(f"{name} has no CUDA path; pass a NumPy array, and leave device out")
    backend = choose_backend(device, image)
    pixels = arranged(image, "image", channel_axis, backend)
    edges = pixels if guide is None else arranged(guide, "guide", channel_axis, backend)
    check_sizes(pixels.shape, edges.shape)
    copied = backend is CPU and isinstance(image, np.ndarray) and not np.may_share_memory(pixels, image)
    inputs = Inputs(pixels, edges, backend, channel_axis if np.ndim(image) == 3 else None, copied)
    if backend is CPU:
        inputs.check()
    return inputs


def check_sizes(image: tuple[int, ...], guide: tuple[int, ...]) -> None:
    """Raise unless an image and its guide, given by their (H, W, ...) shapes, are of one size."""
    if guide[:2] != image[:2]:
        raise ValueError(f"guide has {guide[:2]} pixels and image {image[:2]}; they must match")
