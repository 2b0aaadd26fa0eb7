"""The filters on an image that is too large for memory: lazily, and tile by tile."""

from collections.abc import Sequence

import numpy as np

from mfif.core.arrays import SameKind, check_channel_axis, check_layout
from mfif.filters._inputs import Filter, Settings, check_sizes
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.backend import sample_grid
from mfif.tiling import Tiles, as_dask, da, dask


class LazyInputs:
    """A filter's checked image and guide as Dask arrays with channels last, and its other `settings`."""

    def __init__(self, function: Filter, arguments: Settings) -> None:
        self.settings = dict(arguments)
        self.channel_axis = self.settings.pop("channel_axis")
        given = {key: self.settings.pop(key, None) for key in ("image", "guide")}
        self.arrays = {key: self._arranged(value, key) for key, value in given.items() if value is not None}
        self.image = self.arrays["image"]
        self.guide = self.arrays.get("guide", self.image)
        check_sizes(self.image.shape, self.guide.shape)
        # An image of one pixel finds bad arguments now, and not hours into the computation.
        pixels = {key: np.zeros((1, 1, *array.shape[2:]), array.dtype) for key, array in self.arrays.items()}
        function(**pixels, **self.settings)

    def _arranged(self, given: object, name: str) -> SameKind:
        array = as_dask(given)
        check_layout(array.shape, array.dtype, name)
        return (
            da.moveaxis(array, check_channel_axis(self.channel_axis, name), -1) if array.ndim == 3 else array
        )

    def filtered(self, function: Filter, settings: Settings, margin: int, sampled: bool) -> SameKind:
        """Return the result as a Dask array. If `sampled`, `function` first takes the guide's sample."""
        image, names = self.image, list(self.arrays)
        sample = None
        if sampled:
            sample = dask.delayed(np.asarray)(da.atleast_3d(self.guide)[sample_grid(self.guide.shape)])

        def filter_tile(window: object, sample: Array | None, *blocks: Array) -> Sequence[Array]:
            first = [] if sample is None else [sample]
            return [function(*first, **dict(zip(names, blocks, strict=True)), **settings)]

        tiles = Tiles(image.shape[:2], image.chunksize[:2], margin)
        inputs = [tiles.with_margins(array, 0, sample) for array in self.arrays.values()]
        (result,) = tiles.map(filter_tile, inputs, sample, [(image.shape[2:], image.dtype.newbyteorder("="))])
        return da.moveaxis(result, -1, self.channel_axis) if image.ndim == 3 else result
