"""The pictures that tell methods apart, for the HTML report and for Matplotlib alike."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from mfif.kernels.runtime.jit import Array

Views = dict[str, dict[str, Array]]
"""Captioned (H, W, 3) uint8 pictures under each heading."""
Gallery = dict[str, dict[str, bytes]]
"""`Views` as JPEG and PNG files."""

SOURCES, FUSED, DECISIONS = "Sources", "Fused", "Decision map"
DIFFERENCE_GAIN = 4
DIFFERENCE = f"Difference from the first source, ×{DIFFERENCE_GAIN}"
CROP = 64
CROP_COLOURS = {"Red box": (255, 60, 60), "Yellow box": (255, 220, 0)}
MOST_SOURCES = 6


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


def disagreements(images: Sequence[Array]) -> list[tuple[slice, slice]]:
    """Return separate squares in which the images differ most from their median, the worst first.

    The median, and the root of each distance, keep one poor method from choosing for all.
    """
    from scipy.ndimage import uniform_filter

    greys = np.array([_grey(image) for image in images])
    typical = np.median(greys, 0)
    side = min(CROP, *typical.shape)
    spread = uniform_filter(sum(np.sqrt(abs(grey - typical)) for grey in greys), side)
    corners = spread[side // 2 :, side // 2 :][: len(typical) - side + 1, : typical.shape[1] - side + 1]
    boxes: list[tuple[slice, slice]] = []
    while len(boxes) < len(CROP_COLOURS) and corners.max() > -1:
        top, left = map(int, np.unravel_index(corners.argmax(), corners.shape))
        boxes.append((slice(top, top + side), slice(left, left + side)))
        corners[max(top - side + 1, 0) : top + side, max(left - side + 1, 0) : left + side] = -1
    return boxes


def _outlined(picture: Array, boxes: Sequence[tuple[slice, slice]], size: int) -> Array:
    small = _shrink(picture, size)
    scale, line = max(small.shape[:2]) / max(picture.shape[:2]), max(max(small.shape[:2]) // 120, 1)
    for box, colour in zip(boxes, CROP_COLOURS.values(), strict=False):
        area = small[tuple(slice(int(side.start * scale), int(side.stop * scale) + 1) for side in box)]
        area[:line] = area[-line:] = area[:, :line] = area[:, -line:] = colour
    return small


def draw_views(
    sources: Sequence[Array], results: Mapping[str, tuple[Array, Any]], truth: Any, size: int
) -> Views:
    """Draw one scene from uint8 images, and each method's image and decision map or None.

    Whole images are reduced to at most `size` pixels a side. Crops keep every pixel.
    """
    given = {f"source {number}": as_rgb(sources[number]) for number in spread_evenly(len(sources))}
    if truth is not None:
        given["ground truth"] = as_rgb(truth)
    fused = {label: as_rgb(image) for label, (image, _) in results.items()}
    boxes = disagreements(list((fused if len(fused) > 1 else given | fused).values()))
    first = _grey(given["source 0"])

    views: Views = {SOURCES: {}, FUSED: {}, DECISIONS: {}, DIFFERENCE: {}}
    for label, picture in given.items():
        views[SOURCES][label] = _outlined(picture, boxes, size)
    for label, picture in fused.items():
        views[FUSED][label] = _outlined(picture, boxes, size)
        index, caption = results[label][1], label
        if index is None:
            index, caption = nearest_source(sources, picture), f"{label} (estimated)"
        index = _shrink(np.asarray(index, np.int32), size, Image.Resampling.NEAREST)
        views[DECISIONS][caption] = _coloured(index, "viridis", len(sources) - 1)
        difference = np.minimum(abs(_grey(picture) - first) * DIFFERENCE_GAIN, 255).astype(np.uint8)
        views[DIFFERENCE][label] = _coloured(_shrink(difference, size), "magma", 255)
    for box, name in zip(boxes, CROP_COLOURS, strict=False):
        views[name] = {label: picture[box] for label, picture in (fused | given).items()}
    return views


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
