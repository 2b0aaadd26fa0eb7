"""What every filter does before and after its kernels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mfif._arrays import as_image, white
from mfif.kernels.backend import Backend, choose_backend, on_gpu


@dataclass(frozen=True)
class Inputs:
    """A filter's checked image and guide, both contiguous (H, W, C) arrays on `backend`."""

    image: Any
    guide: Any
    backend: Backend
    channel_axis: int | None
    """Where the caller's image had its channels; None if it was 2-D."""

    @property
    def white(self) -> float:
        """The guide's value that range parameters call 1."""
        return white(self.guide.dtype)

    def result(self, filtered: Any) -> Any:
        """Return an (H, W, C) array of the image's dtype in the form that the caller passed."""
        return self.backend.get_image(filtered, self.channel_axis)


def prepare(
    name: str, image: Any, guide: Any, channel_axis: int | None, device: str | None, *, cuda: bool = False
) -> Inputs:
    """Check the arguments that all filters share. `cuda` says that filter `name` has GPU kernels."""
    if not cuda and (device == "cuda" or on_gpu(image)):
        raise ValueError(f"{name} has no CUDA path; pass a NumPy array, and leave device out")
    backend = choose_backend(device, image)
    pixels = as_image(image, "image", channel_axis, backend)
    edges = pixels if guide is None else as_image(guide, "guide", channel_axis, backend)
    if edges.shape[:2] != pixels.shape[:2]:
        raise ValueError(f"guide has {edges.shape[:2]} pixels and image {pixels.shape[:2]}; they must match")
    return Inputs(pixels, edges, backend, channel_axis if np.ndim(image) == 3 else None)
