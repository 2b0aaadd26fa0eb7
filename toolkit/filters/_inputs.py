"""What every filter does before and after its kernels."""

import functools
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ParamSpec

import numpy as np

from mfif.core.arrays import arranged, check_values, white
from mfif.core.source import is_lazy
from mfif.kernels.devices import choose_backend
from mfif.kernels.runtime.backend import CPU, Backend, on_gpu

P = ParamSpec("P")

_SHARED_DOCSTRING = """\
channel_axis : int
    The axis of the channels in 3-D input.
device : {None, "cpu", "cuda"}
    Where to compute; by default where `image` lives. Only `edge_aware`, `guided` and the recursive
    `domain_transform` have a CUDA path.

Returns
-------
array
    With the shape and dtype of `image`."""


@dataclass(frozen=True)
class Inputs:
    """A filter's checked image and guide, both contiguous (H, W, C) arrays on `backend`."""

    image: Any
    guide: Any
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

    def result(self, filtered: Any) -> Any:
        """Return an (H, W, C) array of the image's dtype in the form that the caller passed."""
        result = self.backend.get_image(filtered, self.channel_axis)
        if self.backend is not CPU:  # The check waits for the GPU, which would idle if it came first.
            self.check()
        return result


def prepare(
    name: str, image: Any, guide: Any, channel_axis: int | None, device: str | None, *, cuda: bool = False
) -> Inputs:
    """Check the arguments that all filters share. `cuda` says that filter `name` has GPU kernels."""
    if not cuda and (device == "cuda" or on_gpu(image)):
        raise ValueError(f"{name} has no CUDA path; pass a NumPy array, and leave device out")
    backend = choose_backend(device, image)
    pixels = arranged(image, "image", channel_axis, backend)
    edges = pixels if guide is None else arranged(guide, "guide", channel_axis, backend)
    if edges.shape[:2] != pixels.shape[:2]:
        raise ValueError(f"guide has {edges.shape[:2]} pixels and image {pixels.shape[:2]}; they must match")
    copied = backend is CPU and isinstance(image, np.ndarray) and not np.may_share_memory(pixels, image)
    inputs = Inputs(pixels, edges, backend, channel_axis if np.ndim(image) == 3 else None, copied)
    if backend is CPU:
        inputs.check()
    return inputs


def tileable(margin: Callable[..., float] | None) -> Callable[[Callable[P, Any]], Callable[P, Any]]:
    """Make a filter work lazily on Dask and Zarr arrays, and fill in ``{shared}`` in its docstring.

    `margin` takes the filter's arguments by name, and returns how many pixels away one still counts. None
    says that the filter needs the whole image.
    """

    def decorate(function: Callable[P, Any]) -> Callable[P, Any]:
        @functools.wraps(function)
        def dispatch(*args: P.args, **kwargs: P.kwargs) -> Any:
            if not any(map(is_lazy, (*args[:1], kwargs.get("image"), kwargs.get("guide")))):
                return function(*args, **kwargs)
            from mfif.filters._tiled import filter_tiles

            call = inspect.signature(function).bind(*args, **kwargs)
            call.apply_defaults()
            return filter_tiles(dispatch, call.arguments)

        dispatch.__doc__ = (inspect.getdoc(function) or "").replace("{shared}", _SHARED_DOCSTRING)
        dispatch.margin = margin  # type: ignore[attr-defined]
        return dispatch

    return decorate


def margin_of(function: Any, settings: dict[str, Any]) -> int:
    """Return the pixels that a `tileable` filter needs around a tile, or raise if it needs them all."""
    if function.margin is None:
        raise ValueError(
            f"{function.__name__} cannot be run tile by tile, because it solves for the whole image at once; "
            "pass NumPy arrays, or use fast_global_smoother"
        )
    call = inspect.signature(function).bind_partial(**settings)
    call.apply_defaults()
    return math.ceil(function.margin(**call.arguments))
