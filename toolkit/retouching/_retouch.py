"""`mfif.retouch`: regions of a result replaced by chosen frames."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import ArrayLike

from mfif.core.arrays import to_dtype
from mfif.core.axes import FIRST, LAST, axes_by_name
from mfif.core.frames import Frame
from mfif.core.source import Source, array_source, as_source, is_lazy
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.backend import on_gpu
from mfif.pipeline import Fusion, is_xarray, with_shares
from mfif.retouching._choice import KEEP, check_numbers
from mfif.retouching._edges import check_feather, mix_into, opacity, tiles
from mfif.retouching._frames import CorrectedFrames

if TYPE_CHECKING:
    from xarray import DataArray

log = logging.getLogger("mfif.retouching")


def retouch(
    frames: Iterable[object] | Source,
    fusion: Fusion,
    choice: ArrayLike,
    *,
    feather: float = 2,
    axis: int | str = FIRST,
    channel_axis: int | str | None = LAST,
) -> Fusion:
    """Take regions of a fused image from chosen frames, aligned and matched in tone as they were fused.

    Parameters
    ----------
    frames : sequence or array of images
        The stack that was fused. Only the chosen frames are read, one at a time.
    fusion : Fusion
        From ``mfif.fuse(frames, full_output=True)``, or from an earlier `retouch`. It is not changed.
    choice : (H, W) array of int
        For each pixel of the result, the number of the frame to take it from, or -1 to keep it exactly. Where
        channels were fused one by one, it may have the shape of ``fusion.index`` and choose for each.
    feather : float
        The width in pixels of the soft edge. It lies inside the regions, and two that touch fade into each
        other. 0 gives a hard edge.
    axis, channel_axis : int or str
        As they were passed to `mfif.fuse`.

    Returns
    -------
    Fusion
        At the chosen pixels, `index` and `depth()` are the frame's number and `confidence` is 1. A pixel that
        its chosen frame does not cover, because the frame had moved, is kept.

    Examples
    --------
    >>> import mfif, numpy as np
    >>> frames = np.random.default_rng(0).random((3, 64, 64))
    >>> fusion = mfif.fuse(frames, align=False, full_output=True)
    >>> choice = np.full((64, 64), -1)
    >>> choice[10:30, 10:30] = 2
    >>> mended = mfif.retouch(frames, fusion, choice)
    >>> np.array_equal(mended.image[12:28, 12:28], frames[2, 12:28, 12:28])
    True
    >>> np.array_equal(mended.image[choice < 0], fusion.image[choice < 0])
    True
    """
    feather = check_feather(feather)
    _check_fusion(fusion)
    source = _source(frames, axis, channel_axis)
    within = -1 if source.channel_axis is None else source.channel_axis

    def channels_last(array: ArrayLike) -> Array:
        values = np.asarray(array)
        return np.moveaxis(values, within, -1) if values.ndim == 3 else values[..., None]

    corrected = CorrectedFrames(source, fusion)
    numbers = check_numbers(choice, len(corrected), "choice")
    if numbers.shape not in (corrected.shape[1:3], fusion.index.shape):
        raise ValueError(f"choice has shape {numbers.shape}, but the result's maps have {fusion.index.shape}")
    image, index, confidence = (np.array(x) for x in (fusion.image, fusion.index, fusion.confidence))
    _take(corrected.frame, channels_last(image), channels_last(numbers), feather)
    if numbers.ndim < index.ndim:
        numbers = np.expand_dims(numbers, within)
    np.copyto(index, numbers, where=numbers != KEEP)
    np.copyto(confidence, 1, where=numbers != KEEP)
    return dataclasses.replace(
        fusion,
        image=_like(fusion.image, image),
        index=_like(fusion.index, index),
        confidence=_like(fusion.confidence, confidence),
        transforms=np.asarray(fusion.transforms),
        report=with_shares(fusion.report, index),
        make_depth=functools.partial(_depth, fusion.make_depth, numbers),
    )


def _take(frame_at: Callable[[int], Frame], image: Array, choice: Array, feather: float) -> None:
    """Mix the chosen frames into (H, W, C) `image`, by an (H, W, 1) or (H, W, C) `choice`.

    Where a frame has no pixels, `choice` is set to `KEEP`.
    """
    parts = [slice(None)] if choice.shape[2] == 1 else [slice(at, at + 1) for at in range(choice.shape[2])]
    # Pages of zeros take no memory until they are written to.
    sums = np.zeros(image.shape, np.result_type(image.dtype, np.float32))
    weights = np.zeros(choice.shape, np.float32)
    given = choice.copy()
    for number in np.unique(choice[choice != KEEP]):
        frame = frame_at(int(number))
        valid = np.broadcast_to(True if frame.valid is None else frame.valid, image.shape[:2])
        chosen = given == number
        missing = chosen & ~valid[..., None]
        choice[missing] = KEEP
        if 2 * np.count_nonzero(missing) > np.count_nonzero(chosen):
            log.warning("Most of the region is kept, since %s has no usable pixels there.", frame.name)
        for channel, part in enumerate(parts):
            elsewhere = ~chosen[..., channel]
            for tile in tiles(image.shape, feather):
                # A frame's weight fades outside its region, which matters only where another region lies.
                if (weight := ((1 - opacity(elsewhere, tile, feather)) * valid[tile])[..., None]).any():
                    sums[tile][..., part] += weight * frame.pixels[tile][..., part]
                    weights[tile][..., part] += weight
    for channel, part in enumerate(parts):
        region = choice[..., channel] != KEEP
        for tile in tiles(image.shape, feather):
            if region[tile].any():
                # Every pixel of the region has its own frame's weight of 1.
                patch = sums[tile][..., part] / np.maximum(weights[tile][..., part], 1)
                mix_into(image[tile][..., part], to_dtype(patch, image.dtype), opacity(region, tile, feather))


def _check_fusion(fusion: object) -> None:
    if not isinstance(fusion, Fusion):
        raise TypeError(
            f"fusion is a {type(fusion).__name__}; pass what mfif.fuse returns with full_output=True"
        )
    if fusion.index is None:
        raise ValueError("fusion has no maps; fuse with full_output=True")
    if fusion.transforms.ndim > 3:
        raise ValueError("fusion holds several stacks; fuse and retouch one time point or position at a time")
    if is_lazy(fusion.image) or on_gpu(fusion.image):
        raise ValueError(
            "fusion is lazy or on a GPU; bring it into memory first, as with fusion.with_arrays(np.asarray)"
        )


def _source(frames: Iterable[object] | Source, axis: int | str, channel_axis: int | str | None) -> Source:
    if is_xarray(frames):
        named = cast("DataArray", frames)
        axes = axes_by_name([str(name) for name in named.dims], axis, channel_axis)
        return array_source(named.variable, axes, {})
    if isinstance(axis, str) or isinstance(channel_axis, str):
        raise ValueError("only an xarray's axes have names; pass axis and channel_axis as numbers")
    return as_source(frames, axis, channel_axis)


def _depth(make_depth: Callable[[], Array], choice: Array) -> Array:
    depth = make_depth()
    return _like(depth, np.where(choice == KEEP, depth, choice.astype(np.float32)))


def _like(model: Array, values: Array) -> Array:
    """Return `values` with the names and coordinates of `model`, if it has any."""
    return cast("Array", cast("DataArray", model).copy(data=values)) if is_xarray(model) else values
