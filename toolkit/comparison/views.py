"""The pictures that tell methods apart, for the HTML report and for Matplotlib alike."""

import dataclasses
import io
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image

from mfif.core.arrays import positive, whole
from mfif.kernels.runtime.arrays import Array

Views = dict[str, dict[str, Array]]
"""Captioned (H, W, 3) uint8 pictures under each heading."""
Gallery = dict[str, dict[str, bytes]]
"""`Views` as JPEG and PNG files."""

Box = tuple[slice, slice]
Inset = tuple[int, int, int]
"""A square to enlarge: the column and the row of its top left corner, and its side."""

SOURCES, FUSED, RESULTS, DECISIONS = "Sources", "Fused", "Results", "Decision map"
DIFFERENCE_GAIN = 4
CROP, AUTOMATIC_CROPS = 64, 2
CROP_COLOURS = {
    "Red box": (255, 60, 60),
    "Yellow box": (255, 220, 0),
    "Blue box": (0, 190, 255),
    "Green box": (40, 220, 80),
}
MOST_SOURCES = 6
REPORT_SIZE = 360


@dataclasses.dataclass(frozen=True)
class Look:
    """A user's choices for the pictures of a scene. See `mfif.compare`."""

    insets: Sequence[Inset] | None = None
    difference_gain: float = DIFFERENCE_GAIN
    difference_from: int | str = 0

    def __post_init__(self) -> None:
        positive(self.difference_gain, "difference_gain")
        if self.difference_from != "truth":
            whole(self.difference_from, "difference_from, unless it is 'truth',", 0)
        if self.insets is not None and len(self.insets) > len(CROP_COLOURS):
            raise ValueError(f"there are {len(self.insets)} insets; pass at most {len(CROP_COLOURS)}")
        for inset in () if self.insets is None else self.insets:
            if np.shape(inset) != (3,):
                raise ValueError(f"an inset is {inset!r}; pass a list of (x, y, side)")
            for value, name, least in zip(inset, ("x", "y", "side"), (0, 0, 1), strict=True):
                whole(value, f"an inset's {name}", least)

    def boxes(self, images: Sequence[Array]) -> list[Box]:
        """Return the squares to enlarge: those asked for, or else where RGB `images` disagree most."""
        if self.insets is None:
            return disagreements(images)
        height, width = images[0].shape[:2]
        for x, y, side in self.insets:
            if x + side > width or y + side > height:
                raise ValueError(
                    f"the inset {x},{y},{side} reaches beyond an image of {width}×{height} pixels"
                )
        return [(slice(y, y + side), slice(x, x + side)) for x, y, side in self.insets]

    def base(self, sources: Sequence[Array], truth: Array | None) -> tuple[str, Array]:
        """Return the image that differences are taken from, with its name."""
        if isinstance(self.difference_from, str):
            if truth is None:
                raise ValueError("difference_from is 'truth', but there is none; pass a source's number")
            return "the truth", truth
        if self.difference_from >= len(sources):
            raise ValueError(f"difference_from is {self.difference_from}; pass 0 to {len(sources) - 1}")
        name = f"source {self.difference_from}" if self.difference_from else "the first source"
        return name, sources[self.difference_from]


def as_rgb(levels: Array) -> Array:
    """Show the first three channels, or else the first."""
    levels = np.atleast_3d(levels)
    return levels[..., :3] if levels.shape[2] >= 3 else np.repeat(levels[..., :1], 3, 2)


def spread_evenly(count: int) -> list[int]:
    """Choose the sources to show from a stack of any length."""
    return np.linspace(0, count - 1, min(count, MOST_SOURCES)).round().astype(int).tolist()


def _grey(rgb: Array) -> Array:
    return np.asarray(Image.fromarray(rgb).convert("L"), np.float32)


def _coloured(levels: Array, colormap: str, top: int) -> Array:
    from matplotlib import colormaps

    return colormaps[colormap](np.linspace(0, 1, top + 1), bytes=True)[:, :3].take(levels, 0, mode="clip")


def _shrink(picture: Array, size: int, resample: Image.Resampling = Image.Resampling.BICUBIC) -> Array:
    image = Image.fromarray(picture)
    image.thumbnail((size, size), resample)
    return np.array(image)


def nearest_source(sources: Sequence[Array], fused: Array) -> Array:
    """Estimate a decision map: the source that is locally the closest to the fused image."""
    from scipy.ndimage import uniform_filter

    index, least, grey = np.zeros(fused.shape[:2], np.int32), np.float32(np.inf), _grey(fused)
    for number, source in enumerate(sources):
        distance = uniform_filter(abs(_grey(as_rgb(source)) - grey), 7)
        index[distance < least] = number
        least = np.minimum(least, distance)
    return index


def disagreements(images: Sequence[Array]) -> list[Box]:
    """Return separate squares in which the images differ most from their median, the worst first.

    The median, and the root of each distance, keep one poor method from choosing for all.
    """
    from scipy.ndimage import uniform_filter

    greys = np.array([_grey(image) for image in images])
    typical = np.median(greys, 0)
    side = min(CROP, *typical.shape)
    spread = uniform_filter(sum(np.sqrt(abs(grey - typical)) for grey in greys), side)
    corners = spread[side // 2 :, side // 2 :][: len(typical) - side + 1, : typical.shape[1] - side + 1]
    boxes: list[Box] = []
    while len(boxes) < AUTOMATIC_CROPS and corners.max() > -1:
        top, left = map(int, np.unravel_index(corners.argmax(), corners.shape))
        boxes.append((slice(top, top + side), slice(left, left + side)))
        corners[max(top - side + 1, 0) : top + side, max(left - side + 1, 0) : left + side] = -1
    return boxes


def _outlined(picture: Array, boxes: Sequence[Box], size: int) -> Array:
    small = _shrink(picture, size)
    scale, line = max(small.shape[:2]) / max(picture.shape[:2]), max(max(small.shape[:2]) // 120, 1)
    for box, colour in zip(boxes, CROP_COLOURS.values(), strict=False):
        area = small[tuple(slice(int(side.start * scale), int(side.stop * scale) + 1) for side in box)]
        area[:line] = area[-line:] = area[:, :line] = area[:, -line:] = colour
    return small


def draw_results(
    given: Mapping[str, Array], results: Mapping[str, Array], base: tuple[str, Array], look: Look, size: int
) -> Views:
    """Draw uint8 inputs and results, the results' differences from the named `base`, and crops of all.

    Whole images are reduced to at most `size` pixels a side. Crops keep every pixel.
    """
    given, results = ({label: as_rgb(image) for label, image in part.items()} for part in (given, results))
    boxes = look.boxes(list((results if len(results) > 1 else {**given, **results}).values()))
    reference = _grey(as_rgb(base[1]))

    def difference(picture: Array) -> Array:
        levels = np.minimum(abs(_grey(picture) - reference) * look.difference_gain, 255).astype(np.uint8)
        return _coloured(_shrink(levels, size), "magma", 255)

    views = {
        SOURCES: {label: _outlined(picture, boxes, size) for label, picture in given.items()},
        RESULTS: {label: _outlined(picture, boxes, size) for label, picture in results.items()},
        f"Difference from {base[0]}, ×{look.difference_gain:g}": {
            label: difference(picture) for label, picture in results.items()
        },
    }
    for box, name in zip(boxes, CROP_COLOURS, strict=False):
        views[name] = {label: picture[box] for label, picture in {**results, **given}.items()}
    return views


def draw_views(
    sources: Sequence[Array],
    results: Mapping[str, tuple[Array, Array | None]],
    truth: Array | None,
    look: Look,
    size: int,
) -> Views:
    """Do as `draw_results` for a scene, given each method's image and its decision map or None."""
    given = {f"source {number}": sources[number] for number in spread_evenly(len(sources))}
    if truth is not None:
        given["ground truth"] = truth
    decisions = {}
    for label, (image, index) in results.items():
        caption = label
        if index is None or index.ndim != 2:  # Channels that were fused one by one have no common map.
            index, caption = nearest_source(sources, as_rgb(image)), f"{label} (estimated)"
        index = _shrink(np.asarray(index, np.int32), size, Image.Resampling.NEAREST)
        decisions[caption] = _coloured(index, "viridis", len(sources) - 1)
    images = {label: image for label, (image, _) in results.items()}
    views = draw_results(given, images, look.base(sources, truth), look, size)
    return {SOURCES: views.pop(SOURCES), FUSED: views.pop(RESULTS), DECISIONS: decisions, **views}


def encode(views: Views) -> Gallery:
    """Compress the pictures. Crops and decision maps, in which every pixel matters, stay lossless."""

    def compressed(picture: Array, lossless: bool) -> bytes:
        buffer = io.BytesIO()
        Image.fromarray(picture).save(buffer, "PNG" if lossless else "JPEG", quality=80, compress_level=3)
        return buffer.getvalue()

    return {
        heading: {
            label: compressed(p, heading in (DECISIONS, *CROP_COLOURS)) for label, p in pictures.items()
        }
        for heading, pictures in views.items()
    }
