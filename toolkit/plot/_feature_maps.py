"""Y-Net's feature maps beside classical edge-preserving filters' maps, which the paper finds alike."""

import math
import os

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy import ndimage

from mfif import filters
from mfif.core.frames import read_frames
from mfif.core.source import as_source
from mfif.fusion import network_on_pair
from mfif.kernels.runtime.arrays import Array
from mfif.plot._panels import new_figure, show

CLASSICAL = {
    "guided": lambda focus, guide: filters.guided(focus, 12, 0.01, guide=guide),
    "domain transform": lambda focus, guide: filters.domain_transform(focus, 24, 1, guide=guide),
    "global smoother": lambda focus, guide: filters.fast_global_smoother(focus, 400, 0.1, guide=guide),
}


def feature_maps(a: ArrayLike, b: ArrayLike, *, model: str | os.PathLike[str] | None = None) -> Figure:
    """Draw a pair's feature maps before and after each edge-aware layer, beside classical maps.

    Of each layer, the feature that differs most between the two frames' branches is shown. The classical
    maps are the frames' relative difference in absolute Laplacian, raw and under three filters. Each
    feature map's title gives the magnitude of its correlation with the mean of the filtered maps.

    Parameters
    ----------
    a, b : (H, W) or (H, W, C) arrays
        A registered pair.
    model : path, optional
        A file that `mfif train` wrote; by default the shipped model.

    Examples
    --------
    >>> import numpy as np, mfif
    >>> figure = mfif.plot.feature_maps(*np.random.default_rng(0).random((2, 64, 64)))
    """
    near, far = read_frames(as_source([a, b]), 0, "cpu")
    network, height, width = network_on_pair(near, far, model)

    greys = [planes[0, :3, :height, :width].mean(0) / 4 for planes in network.inputs]
    first, second = (abs(ndimage.laplace(grey)) for grey in greys)
    focus = (second - first) / (second + first + 0.01)
    classical = {name: smooth(focus, (greys[0] + greys[1]) / 2) for name, smooth in CLASSICAL.items()}
    reference = np.mean(list(classical.values()), axis=0)

    figure = new_figure((height, width), 3, 4)
    grid = figure.subplots(3, 4)
    for axes, (name, values) in zip(grid[0], {"focus measure": focus, **classical}.items(), strict=True):
        _signed(axes, values, name)
    for axes, grey, name in zip(grid[1:, 0], greys, "ab", strict=True):
        show(axes, grey, f"frame {name}", cmap="gray")
    for axes in grid[1:, 1:].flat:
        axes.set_axis_off()
    for column, node in zip(grid[1:, 1:].T, network.nodes, strict=False):
        maps = [_odd(network.buffers[name][0]) for name in (node.features, node.output)]
        strongest, scale = maps[1].std(axis=(1, 2)).argmax(), network.inputs[0].shape[2] // maps[0].shape[1]
        for axes, stage, values in zip(column, ("before", "after"), maps, strict=True):
            values = values[strongest].repeat(scale, 0).repeat(scale, 1)[:height, :width]
            r = np.corrcoef(values.ravel(), reference.ravel())[0, 1] if values.std() * reference.std() else 0
            # A learned feature's sign means nothing.
            _signed(axes, values * math.copysign(1, r), f"1/{scale} scale, {stage}: |r| = {abs(r):.2f}")
    return figure


def _odd(features: Array) -> Array:
    """Return the part of mirrored features that changes sign when the frames are swapped."""
    return features if len(features) == 1 else np.subtract(*np.split(features, 2))


def _signed(axes: Axes, values: Array, title: str) -> None:
    limit = float(np.quantile(abs(values), 0.98)) or 1.0
    show(axes, values, title, cmap="RdBu_r", vmin=-limit, vmax=limit)
