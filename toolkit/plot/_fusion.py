"""One fusion at a glance."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from mfif import Fusion
from mfif.comparison.views import as_rgb, spread_evenly
from mfif.plot._panels import displayable, new_figure, show


def fusion(sources: Sequence[ArrayLike], result: Fusion) -> Figure:
    """Draw the sources, the decision map and the fused image.

    Parameters
    ----------
    sources : sequence of arrays, each (H, W) or (H, W, C)
        Of a long stack, six frames are shown.
    result : Fusion
        From `mfif.fuse` with ``full_output=True``.

    Examples
    --------
    >>> import numpy as np, mfif
    >>> frames = np.random.default_rng(0).random((2, 64, 64))
    >>> figure = mfif.plot.fusion(frames, mfif.fuse(frames, method="lp", align=False, full_output=True))
    """
    if not isinstance(result, Fusion):
        raise TypeError(
            f"result is of type {type(result).__name__}; pass that of fuse(..., full_output=True)"
        )
    if result.index is None:
        raise ValueError("result has no maps; pass that of fuse(..., full_output=True)")
    named = [(f"source {number}", sources[number]) for number in spread_evenly(len(sources))]
    pictures = displayable(named, len(named))
    [image] = displayable([("the result", result.image)], 1)  # Its size differs if it was cropped.

    # A stack's frames go in a row of their own, above the results.
    count = len(named)
    if count == 2:
        figure = new_figure(image.shape, 1, 4.25, panel=3.2)
        *above, left, right = figure.subplots(1, 4)
    else:
        figure = new_figure(image.shape, 1 + count / 2, count, panel=12 / count)
        grid = figure.add_gridspec(2, height_ratios=[1, count / 2])
        top, bottom = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
        above, (left, right) = top.subplots(1, count), bottom.subplots(1, 2)
    for axes, (name, _), picture in zip(above, named, pictures, strict=True):
        show(axes, as_rgb(picture), name)
    index, title = result.index, "decision map"
    if index.ndim == 3:  # Its channels were fused one by one.
        index, title = index[..., 0], "decision map of channel 0"
    decisions = show(left, index, title, cmap="viridis", vmin=0, vmax=len(sources) - 1)
    figure.colorbar(decisions, cax=left.inset_axes((1.02, 0, 0.04, 1)), ticks=MaxNLocator(integer=True))
    show(right, as_rgb(image), "fused")
    return figure
