"""Filters side by side."""

from collections.abc import Callable, Mapping

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from mfif.comparison.text import printable
from mfif.comparison.views import as_rgb
from mfif.plot._panels import displayable, new_figure, show


def filters(
    image: ArrayLike, results: Mapping[str, ArrayLike | Callable[..., ArrayLike]], *, row: int | None = None
) -> Figure:
    """Draw an image beside filtered versions of it, above their profiles along one scan line.

    Parameters
    ----------
    image : array, (H, W) or (H, W, C)
    results : mapping of label to array or function
        A function is called with the image.
    row : int, optional
        The scan line; by default the middle one. Its profile is the mean of the channels.

    Examples
    --------
    >>> import numpy as np, mfif
    >>> image = np.random.default_rng(0).random((64, 64))
    >>> figure = mfif.plot.filters(image, {"edge aware": mfif.filters.edge_aware})
    """
    named = [("input", image), *((label, r(image) if callable(r) else r) for label, r in results.items())]
    pictures = displayable(named, 1)
    height, width = pictures[0].shape[:2]
    row = height // 2 if row is None else row
    if row not in range(height):
        raise ValueError(f"row is {row!r}; pass a whole number from 0 to {height - 1}")

    columns = len(named) if len(named) <= 5 else 4
    rows = -(-len(named) // columns)
    figure = new_figure(pictures[0].shape, rows + 1, max(columns, 3))
    grid = figure.add_gridspec(rows + 1, columns)
    profile = figure.add_subplot(grid[-1, :], xlabel=f"column, in row {row}", ylabel="value", xmargin=0)
    lines = []
    for number, ((label, values), picture) in enumerate(zip(named, pictures, strict=True)):
        colour = f"C{number - 1}" if number else "0.6"
        axes = figure.add_subplot(grid[divmod(number, columns)])
        show(axes, as_rgb(picture), label)
        axes.axhline(row, color=colour, linewidth=1)
        lines += profile.plot(
            np.asarray(values)[int(row)].reshape(width, -1).mean(1), color=colour, linewidth=1
        )
    legend = profile.legend(lines, [printable(label) for label, _ in named], loc=(1.01, 0), fontsize=9)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
