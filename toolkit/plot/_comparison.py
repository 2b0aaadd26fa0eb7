"""Methods side by side."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from mfif import Fusion
from mfif.comparison import Comparison
from mfif.comparison.columns import column
from mfif.comparison.text import printable
from mfif.comparison.views import CROP_COLOURS, DIFFERENCE_GAIN, SOURCES, Inset, Look, draw_views
from mfif.plot._panels import displayable, new_figure, show


def comparison(
    sources: Iterable[ArrayLike],
    results: Mapping[str, ArrayLike | Fusion],
    *,
    truth: ArrayLike | None = None,
    insets: Sequence[Inset] | None = None,
    difference_gain: float = DIFFERENCE_GAIN,
    difference_from: int | str = 0,
) -> Figure:
    """Draw one scene as the HTML report does, with a column for each method.

    The rows are the sources, the fused images, the decision maps, the differences and the enlarged insets.

    Parameters
    ----------
    sources : iterable of arrays, each (H, W) or (H, W, C)
    results : mapping of label to Fusion or array
        A plain image gets a decision map that is estimated from it.
    truth : array, optional
    insets, difference_gain, difference_from
        As in `mfif.compare`.

    Examples
    --------
    >>> import numpy as np, mfif
    >>> a, b = np.random.default_rng(0).random((2, 64, 64))
    >>> figure = mfif.plot.comparison([a, b], {"mean": (a + b) / 2, "maximum": np.maximum(a, b)})
    """
    look = Look(insets, difference_gain, difference_from)
    named = [(f"source {number}", source) for number, source in enumerate(sources)]
    count = len(named)
    if count < 2 or not results:
        raise ValueError(f"got {count} sources and {len(results)} results; pass at least two and one")
    named += [(label, r.image if isinstance(r, Fusion) else r) for label, r in results.items()]
    pictures = displayable(named + ([] if truth is None else [("truth", truth)]), count)
    shown = {
        str(label): (picture, result.index if isinstance(result, Fusion) else None)
        for (label, result), picture in zip(results.items(), pictures[count:], strict=False)
    }
    views = draw_views(pictures[:count], shown, None if truth is None else pictures[-1], look, size=1024)

    columns = max(len(results), len(views[SOURCES]))
    figure = new_figure(pictures[0].shape, len(views), columns + 0.1)
    for row, (heading, panels) in zip(figure.subplots(len(views), columns), views.items(), strict=True):
        for axes in row:
            axes.set_axis_off()
        for axes, (label, picture) in zip(row, panels.items(), strict=False):
            show(axes, picture, label, interpolation="nearest" if heading in CROP_COLOURS else None)
        side = {"rotation": 90, "ha": "right", "va": "center", "fontsize": 9}
        row[0].annotate(heading.replace(" from ", " from\n"), (-0.03, 0.5), xycoords="axes fraction", **side)
    return figure


def scores(table: Comparison) -> Figure:
    """Draw, for each metric, every method's mean and its values on the scenes. The best mean is a star.

    Examples
    --------
    >>> import numpy as np, mfif
    >>> scenes = np.random.default_rng(0).random((3, 2, 64, 64))
    >>> figure = mfif.plot.scores(mfif.compare(scenes, methods=[np.minimum, np.maximum]))
    """
    if not table.metrics:
        raise ValueError("the comparison holds no scores; see its problems")
    means = table.mean(table.values)
    best, places = table.rank(means) == 1, np.arange(len(table.methods))
    columns = min(len(table.metrics), 4 if len(table.metrics) > 6 else 3)
    rows = -(-len(table.metrics) // columns)
    figure = Figure((1.2 + 2.8 * columns, rows * (0.8 + 0.28 * len(places))), layout="constrained")
    for number, name in enumerate(table.metrics):
        axes = figure.add_subplot(rows, columns, number + 1, title=column(name).heading)
        axes.plot(table.values[..., number].T, places, ".", color="0.75")
        for marked, marker, size in (~best[:, number], "C0o", 6), (best[:, number], "C3*", 12):
            axes.plot(means[marked, number], places[marked], marker, markersize=size)
        labels = [printable(method) if number % columns == 0 else "" for method in table.methods]
        axes.set_yticks(places, labels, parse_math=False)
        axes.set_ylim(len(places) - 0.5, -0.5)
    return figure
