"""TIFF: which pages make up which frame, by the file's own axis metadata, and what their samples mean."""

import dataclasses
import functools
import math
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC
from tifffile import TiffPageSeries as Series

from mfif.io._hyperstack import MAX_FRAMES, UNNAMED, Hyperstack, placed, readable
from mfif.io._plane import Array, Plane, Unsupported, cmyk_to_rgb
from mfif.io._tiff_metadata import describe
from mfif.kernels.runtime.threads import thread_count

_FROM_YCBCR = np.array([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]], np.float32)  # as in JFIF
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)


class _Page(NamedTuple):
    """Where a page lies, so that reading it needs no walk through the pages before it."""

    path: Path
    header: int
    data: int | None = None
    """The offset of the values if they have no header of their own, as in ImageJ's largest files."""


def planes(path: Path, focus_axis: str | None) -> list[Plane]:
    """Describe every frame of a TIFF."""
    with tifffile.TiffFile(path) as tiff:
        _check_claims(tiff)
        all_series = _without_previews(tiff.series)
        _check_complete(tiff)
        meant_as_ome = ".ome." in path.name.lower() or "<OME" in tiff.pages.first.description
        if meant_as_ome and not focus_axis and any(set(s.axes.lower()) & set(UNNAMED) for s in all_series):
            raise Unsupported(
                "its OME metadata is damaged or lies in another file, so planes cannot be told from "
                "channels; if every page is a frame, pass --focus-axis I"
            )
        found: list[Plane] = []
        for number, series in enumerate(all_series):
            # Programs that append page by page make each page a series; those are one stack.
            apart = len(all_series) > 1 and (series.kind == "ome" or "Z" in series.axes)
            found += _series_planes(path, tiff, series, focus_axis, number if apart else None, len(found))
        return found


def _without_previews(all_series: list[Series]) -> list[Series]:
    """Leave out previews and masks, and the thumbnails that some programs do not mark as such."""
    largest = max((series.keyframe.imagewidth for series in all_series), default=0)

    def is_preview(series: Series) -> bool:
        key = series.keyframe
        return key.is_reduced or key.is_mask or (series.kind != "ome" and key.imagewidth * 4 <= largest)

    return [series for series in all_series if not is_preview(series)] or all_series[:1]


def _check_claims(tiff: tifffile.TiffFile) -> None:
    """Refuse an OME header with absurd sizes, before tifffile lists every plane that it claims."""
    for element in re.findall(r"<(?:\w+:)?(?:Pixels|TiffData)\s[^>]*>", tiff.ome_metadata or ""):
        sizes = re.findall(r"""\s(?:Size[ZCT]|PlaneCount)\s*=\s*["'](\d+)""", element)
        count = math.prod(map(int, sizes))
        if count > MAX_FRAMES:
            raise Unsupported(f"its OME header claims {count:,} planes, over the limit of {MAX_FRAMES:,}")


def _check_complete(tiff: tifffile.TiffFile) -> None:
    """Raise where tifffile would only log a message and go on with the pages that it has."""
    if not tiff.pages:
        raise EOFError("it has no pages")
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    if struct.unpack(tiff.tiff.offsetformat, tiff.filehandle.read(tiff.tiff.offsetsize))[0]:
        raise EOFError(f"it breaks off after page {len(tiff.pages)}")
    promised = (tiff.imagej_metadata or {}).get("images", 1)
    if promised > len(tiff.pages) and tiff.series[0].kind != "imagej":
        raise EOFError(f"it has {len(tiff.pages)} of its {promised} images")


def _series_planes(
    path: Path,
    tiff: tifffile.TiffFile,
    series: Series,
    focus_axis: str | None,
    position: int | None,
    before: int,
) -> Iterator[Plane]:
    key = series.keyframe
    pages = _pages(path, series)
    layers = key.shaped[0] * key.shaped[1]  # A page of separate samples, or a volume, has several.
    names, lengths = _layer_axes(series, len(pages) * layers)
    if focus_axis and len(focus_axis) > 1:  # The letters of all axes. Colours lie within the pages.
        focus_axis = focus_axis.rstrip("SC") if key.shaped[-1] > 1 else focus_axis
        if not focus_axis.endswith("YX"):
            raise Unsupported(f"its pages are not laid out as {focus_axis}; save it with Y and X last")
    layout = Hyperstack.of([*names, "Y", "X"], [*lengths, 1, 1], focus_axis)
    grid = np.arange(len(pages) * layers).reshape(layout.shape)
    named = any(axis == "C" and size > 1 for axis, size in zip(series.axes, series.shape, strict=True))
    # Grey samples that are not alpha are channels too.
    grey = key.photometric == PHOTOMETRIC.MINISBLACK and key.samplesperpixel > 1 and not any(key.extrasamples)
    separate = any(layout.names[at] == "c" for at in layout.channels) or (
        (named or grey) and layout.channel_count * key.shaped[-1] > 1
    )
    samples = math.prod(lengths[at] for at in layout.channels) * key.shaped[-1]
    # ImageJ stores a lookup table as a palette, but the indices are the measurements.
    measured = (separate and key.samplesperpixel == 1) or tiff.is_imagej or series.kind == "ome"
    channels, dtype, alpha = _decoded_layout(key, samples, measured)
    header = (key if key.parent is tiff else tiff.pages.first).offset
    tiled = key.is_tiled and key.imagedepth == 1 and not series.is_truncated
    model = Plane(
        path,
        (key.imagelength, key.imagewidth, channels),
        dtype,
        _decode,
        functools.partial(
            describe, path, header, series.kind, position or 0, samples * separate, layout.from_stage
        ),
        alpha,
        int(key.tags.valueof("Orientation", 1)),
        key.software,
        companions=frozenset(file.resolve() for file in {page.path for page in pages}) - {path.resolve()},
        chunk=(1, key.tilelength, key.tilewidth) if tiled else None,
        derived=_derived(key),
    )
    alone = layout.focus is None and not layout.series and len(tiff.series) == 1
    for place in layout.places(() if position is None else (("p", position),)):
        parts = [(pages[layer // layers], layer % layers) for layer in grid[place.key].ravel().tolist()]
        decode = functools.partial(_decode, parts, measured)
        if alone:
            yield dataclasses.replace(model, decode=decode)
        else:
            yield placed(
                model, place if place.stack else place._replace(number=before + place.number), decode
            )


def _derived(page: tifffile.TiffPage) -> str:
    """Tell the images that MetaXpress saves beside a stack's planes."""
    marks = {'value="HTSThumbHTS"': "a thumbnail", 'id="Z Projection Method"': "a ready-made projection"}
    return next((what for mark, what in marks.items() if page.is_metaseries and mark in page.description), "")


def _pages(path: Path, series: Series) -> list[_Page]:
    key = series.keyframe
    if series.is_truncated and series.dataoffset is not None:
        starts = range(series.dataoffset, series.dataoffset + series.nbytes, key.nbytes)
        if starts.stop > key.parent.filehandle.size:
            raise EOFError("its data is truncated")
        return [_Page(path, key.offset, start) for start in starts]
    pages: list[_Page] = []
    for page in _with_single_planes_repeated(series):
        if page is None:
            raise EOFError(f"its metadata lists images that are missing, the first being number {len(pages)}")
        file = page.parent.filehandle
        if any(start + n > file.size for start, n in zip(page.dataoffsets, page.databytecounts, strict=True)):
            raise EOFError("its data is truncated")
        pages.append(_Page(Path(file.path), page.offset))
    return pages


def _with_single_planes_repeated(
    series: Series,
) -> list[tifffile.TiffPage | tifffile.TiffFrame | None]:
    """Return the pages. A channel that was taken in one plane only has that plane at each of its Z."""
    pages = list(series)
    axes, lengths = series.axes[: -series.keyframe.ndim], series.shape[: -series.keyframe.ndim]
    if (
        all(page is not None for page in pages)
        or not {"Z", "C"} <= set(axes)
        or math.prod(lengths) != len(pages)
    ):
        return pages
    grid = np.moveaxis(np.arange(len(pages)).reshape(lengths), (axes.index("C"), axes.index("Z")), (-2, -1))
    for stack in grid.reshape(-1, *grid.shape[-2:]).tolist():
        present = [[number for number in channel if pages[number] is not None] for channel in stack]
        for channel, found in zip(stack, present, strict=True):
            if len(found) == 1 and max(map(len, present)) == len(channel):
                for number in channel:
                    pages[number] = pages[found[0]]
    return pages


def _layer_axes(series: Series, count: int) -> tuple[list[str], list[int]]:
    """Return the names and lengths of the axes along which a series' `count` layers are arranged."""
    lead = series.axes.index("Y") if "Y" in series.axes else len(series.axes)
    named = [(a, size) for a, size in zip(series.axes, series.shape[:lead], strict=False) if size > 1]
    if math.prod(size for _, size in named) != count:  # Some writers count a page's colours as channels too.
        named = [(axis, size) for axis, size in named if axis != "C"]
    if math.prod(size for _, size in named) != count:
        raise Unsupported(f"its {count} planes do not fit its axes {series.axes}; save it with Y and X last")
    return [axis for axis, _ in named], [size for _, size in named]


def _decoded_layout(page: tifffile.TiffPage, samples: int, measured: bool) -> tuple[int, np.dtype, bool]:
    """Return the channel count and dtype of what `_decode` gives, and whether it ends in alpha."""
    kind, dtype = page.photometric, page.dtype
    dtype, _ = readable(np.dtype(dtype or "V"))
    if kind not in (0, 1, 2, 3, 5) and not (kind == PHOTOMETRIC.YCBCR and page.compression in (6, 7)):
        raise Unsupported(f"its colour space is {getattr(kind, 'name', kind)}; convert it to RGB or grey")
    if (
        kind == PHOTOMETRIC.YCBCR
        and page.planarconfig == tifffile.PLANARCONFIG.SEPARATE
        and page.is_subsampled
    ):
        raise Unsupported("its planes of YCbCr differ in size; convert it to RGB")
    alpha = samples == page.samplesperpixel and page.extrasamples[-1:] in [(value,) for value in _ALPHAS]
    if kind == PHOTOMETRIC.PALETTE and not measured:
        return samples + 2, np.dtype(np.uint8), alpha
    return samples - (kind == PHOTOMETRIC.SEPARATED), dtype, alpha


def _decode(parts: list[tuple[_Page, int]], measured: bool, *window: slice) -> Array:
    pages = {place: _read_page(place, window) for place, _ in dict(parts).items()}
    layers = [pages[place][1][layer] for place, layer in parts]
    values = layers[0] if len(layers) == 1 else np.concatenate(layers, axis=-1)
    return _interpret(values, pages[parts[0][0]][0], measured)


def _read_page(place: _Page, window: tuple[slice, ...]) -> tuple[tifffile.TiffPage, Array]:
    """Return a page's header, and its values as (layers, H, W, samples)."""
    with tifffile.TiffFile(place.path) as tiff:
        tiff.filehandle.seek(place.header)
        page = tifffile.TiffPage(tiff, 0)
        page.iccprofile, page.colormap  # noqa: B018  (They load lazily, and only while the file is open.)
        if window:
            return page, _read_tiles(page, *window)
        if place.data is None:
            if len(page.dataoffsets) != math.prod(page.chunked) and not page.is_contiguous:
                raise EOFError("strips or tiles are missing")
            values = page.asarray(squeeze=False, maxworkers=thread_count())
        else:
            tiff.filehandle.seek(place.data)
            values = tiff.filehandle.read_array(np.dtype(page.dtype).newbyteorder(tiff.byteorder), page.size)
    return page, values.reshape(-1, *page.shaped[2:])


def _read_tiles(page: tifffile.TiffPage, rows: slice, columns: slice) -> Array:
    layers, _, height, width, samples = page.shaped
    tall, wide = page.tilelength, page.tilewidth
    (top, bottom, _), (left, right, _) = rows.indices(height), columns.indices(width)
    numbers = np.arange(len(page.dataoffsets)).reshape(layers, -(-height // tall), -(-width // wide))
    touched = numbers[:, top // tall : -(-bottom // tall), left // wide : -(-right // wide)]
    values = np.zeros((*touched.shape[:2], tall, touched.shape[2], wide, samples), page.dtype)
    file, decode = page.parent.filehandle, functools.partial(page.decode, jpegtables=page.jpegtables)
    for (layer, row, column), number in np.ndenumerate(touched):
        if size := page.databytecounts[number]:  # Writers may leave empty tiles out.
            file.seek(page.dataoffsets[number])
            tile = np.asarray(decode(file.read(size), int(number))[0])[0]
            values[layer, row, : tile.shape[0], column, : tile.shape[1]] = tile
    values = values.reshape(layers, touched.shape[1] * tall, -1, samples)
    return values[:, top % tall :, left % wide :][:, : bottom - top, : right - left]


def _interpret(values: Array, page: tifffile.TiffPage, measured: bool) -> Array:
    """Turn samples into grey or RGB, with any alpha left as a last channel that is not multiplied in."""
    kind, extras = page.photometric, len(page.extrasamples)
    if kind == PHOTOMETRIC.PALETTE and not measured:
        levels = np.asarray(page.colormap)
        palette = levels.T >> (8 if levels.max() > 255 else 0)
        return np.dstack([palette.astype(np.uint8)[values[..., 0].astype(int)], values[..., 1:]])
    bits = np.array(page.bitspersample)
    white = 2 ** int(bits.max()) - 1 if values.dtype.kind in "bu" else 1
    if white < 255 and values.dtype.kind in "bu":
        values, white = (values * np.uint16(255) // white).astype(np.uint8), 255
    colours = values[..., : values.shape[-1] - extras]
    if kind == PHOTOMETRIC.MINISWHITE and not measured:
        colours[...] = ~colours if values.dtype.kind == "i" else white - colours
    if kind == PHOTOMETRIC.YCBCR and page.planarconfig == tifffile.PLANARCONFIG.SEPARATE:
        # The JPEG decoder converts colours only if it gets all three at once.
        colours[...] = np.rint((colours - np.array([0, 128, 128], np.float32)) @ _FROM_YCBCR.T).clip(0, 255)
    if page.extrasamples[-1:] == (EXTRASAMPLE.ASSOCALPHA,) and (opacity := values[..., -1:]).min() < white:
        straight = colours * (white / np.where(opacity > 0, opacity, white).astype(np.float32))
        colours[...] = straight if values.dtype.kind == "f" else np.rint(straight).clip(0, white)
    if kind == PHOTOMETRIC.SEPARATED:
        return np.dstack([cmyk_to_rgb(colours, page.iccprofile), values[..., 4:]])
    return values
