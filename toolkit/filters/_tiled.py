"""The filters on an image that is too large for memory: lazily, and tile by tile."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mfif.core.arrays import check_channel_axis, check_layout
from mfif.filters._edge_aware import default_sigma_r, default_sigma_s
from mfif.filters._inputs import margin_of, prepare
from mfif.filters._recursive import recursive
from mfif.kernels.runtime.backend import sample_grid
from mfif.kernels.runtime.jit import Array
from mfif.tiling import Tiles, as_dask, da, dask


def filter_tiles(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """Return a filter's result as a Dask array, given all its `arguments` by name. See `tileable`."""
    name = function.__name__
    channel_axis = arguments.pop("channel_axis")
    given = {key: value for key in ("image", "guide") if (value := arguments.pop(key, None)) is not None}
    arrays = {key: _channels_last(as_dask(value), key, channel_axis) for key, value in given.items()}
    image, guide = arrays["image"], arrays.get("guide", arrays["image"])
    if guide.shape[:2] != image.shape[:2]:
        raise ValueError(f"guide has {guide.shape[:2]} pixels and image {image.shape[:2]}; they must match")
    # An image of one pixel finds bad arguments now, and not hours into the computation.
    function(
        **{key: np.zeros((1, 1, *array.shape[2:]), array.dtype) for key, array in arrays.items()}, **arguments
    )

    sigma_r = None
    if name == "edge_aware":
        arguments["sigma_s"] = arguments["sigma_s"] or default_sigma_s(image.shape)
        if arguments["sigma_r"] is None:
            sigma_r = dask.delayed(default_sigma_r)(da.atleast_3d(guide)[sample_grid(guide.shape)])

    def filter_tile(window: Any, measured: tuple[float, float] | None, *blocks: Array) -> Sequence[Array]:
        tile = dict(zip(arrays, blocks, strict=True))
        if measured is None:
            return [function(**tile, **arguments)]
        inputs = prepare(name, tile["image"], tile.get("guide"), -1, arguments["device"], cuda=True)
        sigmas = arguments["sigma_s"], measured[0]
        return [recursive(inputs, *sigmas, arguments["iterations"], wang=True, unit=measured[1])]

    tiles = Tiles(image.shape[:2], image.chunksize[:2], margin_of(function, arguments))
    inputs = [tiles.with_margins(array, 0, sigma_r) for array in arrays.values()]
    (result,) = tiles.map(filter_tile, inputs, sigma_r, [(image.shape[2:], image.dtype.newbyteorder("="))])
    return da.moveaxis(result, -1, channel_axis) if image.ndim == 3 else result


def _channels_last(array: Any, name: str, channel_axis: int | None) -> Any:
    check_layout(array.shape, array.dtype, name)
    return da.moveaxis(array, check_channel_axis(channel_axis, name), -1) if array.ndim == 3 else array
