"""Images in a grid, each with enlarged details in its corners, as papers print them."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import ArrayLike

from mfif import Fusion
from mfif.comparison.views import CROP_COLOURS, Inset, Look, as_rgb
from mfif.core.arrays import positive, whole
from mfif.plot._panels import displayable, new_figure, show

Corner = Literal["lower right", "lower left", "upper right", "upper left"]
CORNERS: tuple[Corner, ...] = "lower right", "lower left", "upper right", "upper left"


def insets(
    images: Mapping[str, ArrayLike | Fusion],
    insets: Sequence[Inset] | None = None,
    *,
    zoom: float | None = None,
    corners: Sequence[Corner] = CORNERS,
    columns: int = 4,
) -> Figure:
    """Draw images of one size in a grid, with the same squares of each enlarged in its corners.

    Parameters
    ----------
    images : mapping of label to array or Fusion
    insets : list of (x, y, side), optional
        Up to four squares, by their top left corners. By default, two where the images disagree most.
    zoom : float, optional
        The enlargement. By default an inset takes 0.4 of the image's shorter side.
    corners : list of {"lower right", "lower left", "upper right", "upper left"}
        Where each inset goes.
    columns : int
        The most images in a row.

    Examples
    --------
    >>> import mfif, skimage.data
    >>> image = skimage.data.camera()
    >>> images = {"input": image, "edge aware": mfif.filters.edge_aware(image)}
    >>> figure = mfif.plot.insets(images, [(230, 130, 64)], zoom=3, corners=["lower left"])
    """
    if not images:
        raise ValueError("images is empty; pass at least one")
    named = [(label, image.image if isinstance(image, Fusion) else image) for label, image in images.items()]
    pictures = [as_rgb(picture) for picture in displayable(named, 1)]
    boxes, (height, width) = Look(insets).boxes(pictures), pictures[0].shape[:2]
    if len(corners) < len(boxes) or set(corners) - {*CORNERS}:
        raise ValueError(f"corners is {corners!r}; pass a list of {len(boxes)} from {', '.join(CORNERS)}")
    sides = [box.stop - box.start for box, _ in boxes]
    sizes = [0.4 * min(height, width) if zoom is None else side * positive(zoom, "zoom") for side in sides]
    if max(sizes, default=0) > min(height, width):
        raise ValueError(
            f"zoom is {zoom!r}; pass at most {min(height, width) / max(sides):.3g}, so that it fits"
        )

    columns = min(whole(columns, "columns"), len(pictures))
    rows = -(-len(pictures) // columns)
    figure = new_figure((height, width), rows, columns)
    for number, (label, picture) in enumerate(zip(images, pictures, strict=True), 1):
        axes = figure.add_subplot(rows, columns, number)
        show(axes, picture, label)
        for box, side, size, corner, rgb in zip(
            boxes, sides, sizes, corners, CROP_COLOURS.values(), strict=False
        ):
            colour, wide, tall = tuple(np.divide(rgb, 255)), size / width, size / height
            axes.add_patch(
                Rectangle((box[1].start - 0.5, box[0].start - 0.5), side, side, fill=False, ec=colour)
            )
            place = (1 - wide) * ("right" in corner), (1 - tall) * ("upper" in corner), wide, tall
            enlarged = axes.inset_axes(place, xticks=[], yticks=[])
            enlarged.imshow(picture[box], interpolation="nearest")
            enlarged.spines[:].set_color(colour)
    return figure
