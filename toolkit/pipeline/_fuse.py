"""The public `fuse`: it makes a source of what it is given, and chooses between whole frames and tiles."""

from collections.abc import Iterable
from typing import Any, Literal

from mfif.core.axes import FIRST, LAST, axes_by_position
from mfif.core.source import Source, as_source, check_count, shape_of
from mfif.pipeline._result import Fusion
from mfif.pipeline._series import fuse_series, fuse_xarray, is_xarray
from mfif.pipeline._settings import Progress, Restore, Settings
from mfif.pipeline._stages import fuse_whole


def fuse(
    frames: Iterable[object] | Source,
    *,
    method: str = "ynet",
    axis: int | str = FIRST,
    channel_axis: int | str | None = LAST,
    align: bool | Literal["auto"] = "auto",
    reference: int | None = None,
    crop: bool = False,
    device: str | None = None,
    full_output: bool | Literal["report"] = False,
    focus_channel: int | None = None,
    separate_channels: bool | None = None,
    progress: Progress | None = None,
    restore: Restore = None,
    **options: object,
) -> Any:
    """Merge frames focused at different depths into one sharp image.

    Parameters
    ----------
    frames : sequence, iterator or array of (H, W) or (H, W, C) images
        Two or more, of one shape and dtype: uint8, uint16, float32 or float64. They are taken one at a
        time. `mfif.io.open_stack` gives such a sequence for files. A Dask array gives a lazy result, and
        an xarray an xarray.
    method : str
        One of `mfif.methods()`.
    axis : int or str
        The axis of an array along which focus changes. An xarray's is by default the one called Z.
    channel_axis : int, str or None
        The axis of the channels, counted in the whole stack: 1 for (Z, C, Y, X). Of the axes that remain, the
        last two are rows and columns. Any others, such as time, hold separate stacks and are kept.
    align : {"auto", True, False}
        Whether to correct movement, focus breathing and flicker. "auto" leaves frames untouched where it
        finds none.
    reference : int, optional
        The frame that the others are aligned to: by default the middle one, or an iterator's first.
    crop : bool
        Keep only the area that every frame covers.
    device : {None, "cpu", "cuda"}
        Where to compute; by default where the frames live.
    full_output : bool or "report"
        Return a `Fusion`, with the decision's maps and the transforms. "report" saves making the maps.
    focus_channel : int, optional
        Decide on this channel alone, and apply the decision to all.
    separate_channels : bool, optional
        Whether to fuse channels one by one. By default they are, unless they are colours or `focus_channel`
        is given. A file says which it holds; an array's channels are colours if there are three or four.
    progress : callable, optional
        Called as ``progress(done, total)`` after each frame, or each tile of a lazy result. `total` is None
        for an iterator. If it raises, the call stops.
    restore : bool or path, optional
        Whether a second network mends Y-Net's composite with the light of all frames: the band beside
        outlines, hairs and uneven tone. By default it does where frames are blended and hold colours, unless
        they are a microscope's Z stack. A path names a model that ``mfif train --network restoration`` wrote.
    **options
        The method's own. Y-Net's are `model`, the path of a file that `mfif train` wrote; `blend`, whether
        to mix frames where the decision is close (by default in stacks, but not in pairs); and `reduction`,
        1 to 4, by which frames are reduced for the decision.

    Returns
    -------
    array or Fusion
        An image with a frame's shape and dtype.

    Examples
    --------
    >>> import mfif, numpy as np, scipy.ndimage, skimage.data
    >>> near, far = skimage.data.camera(), skimage.data.camera()
    >>> near[:256], far[256:] = np.split(scipy.ndimage.gaussian_filter(near, 3), 2)
    >>> result = mfif.fuse([near, far], full_output=True)
    >>> int(result.index[150, 250]), int(result.index[450, 400])
    (1, 0)
    """
    settings = Settings(
        method,
        options,
        align,
        reference,
        crop,
        device,
        bool(full_output) and full_output != "report",
        focus_channel,
        separate_channels,
        progress,
        restore,
    )
    settings.check_restorer()
    if is_xarray(frames):
        result = fuse_xarray(frames, axis, channel_axis, settings, _fuse_stack)
    elif isinstance(axis, str) or isinstance(channel_axis, str):
        raise ValueError("only an xarray's axes have names; pass axis and channel_axis as numbers")
    elif (shape := shape_of(frames)) and len(shape) >= 3:
        axes = axes_by_position(shape, axis, channel_axis)
        result = fuse_series(frames, axes, settings, _fuse_stack)
    else:
        result = _fuse_stack(as_source(frames, axis, channel_axis), settings)
    return result if full_output else result.image


def _fuse_stack(source: Source, settings: Settings) -> Fusion:
    if source.count is not None:
        check_count(source.count)
    if source.lazy:
        from mfif.pipeline._tiles import fuse_tiles

        return fuse_tiles(source, settings)
    return fuse_whole(source, settings)
