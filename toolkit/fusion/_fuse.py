"""The public `fuse`: checks, alignment, a method, and the result in the caller's form."""

import contextlib
import inspect
from collections.abc import Callable, Generator, Iterable
from typing import Any, Literal

import numpy as np

from mfif._arrays import is_lazy
from mfif._frames import Frame, checked_frames
from mfif.fusion._registry import CUDA_METHODS, Request, find_method
from mfif.fusion._result import Fusion
from mfif.kernels.backend import CPU, Backend, choose_backend, on_gpu
from mfif.kernels.jit import Array
from mfif.kernels.threads import read_ahead, thread_count


def fuse(
    frames: Iterable[Any],
    *,
    method: str = "ynet",
    align: bool | Literal["auto"] = "auto",
    reference: int | None = None,
    crop: bool = False,
    device: str | None = None,
    full_output: bool = False,
    focus_channel: int | None = None,
    **options: Any,
) -> Any:
    """Merge frames focused at different depths into one sharp image.

    Parameters
    ----------
    frames : sequence, iterator or array of (H, W) or (H, W, C) images
        Two or more, of one shape and dtype: uint8, uint16, float32 or float64. They are taken one at a
        time. `mfif.io.open_stack` gives such a sequence for files. A Dask array gives a lazy result.
    method : str
        One of `mfif.methods()`.
    align : {"auto", True, False}
        Whether to correct movement, focus breathing and flicker. "auto" leaves frames untouched where it
        finds none.
    reference : int, optional
        The frame that the others are aligned to: by default the middle one, or an iterator's first.
    crop : bool
        Keep only the area that every frame covers.
    device : {None, "cpu", "cuda"}
        Where to compute; by default where the frames live.
    full_output : bool
        Return a `Fusion`, with the decision's maps and the transforms.
    focus_channel : int, optional
        Decide on this channel alone, and apply the decision to all.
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
    function = find_method(method)
    _check_options(method, function, options)
    if is_lazy(frames):
        from mfif.scaling._stacks import fuse_tiles

        options |= {"reference": reference, "crop": crop, "device": device, "focus_channel": focus_channel}
        return fuse_tiles(frames, method=method, align=align, full_output=full_output, **options)
    if device == "cuda":
        _require_cuda(method)
    stack = _Stack(method, focus_channel)
    with contextlib.closing(stack.read(frames, align, reference, device)) as stream:
        fused = function(
            stream, Request(full_output, focus_channel, getattr(frames, "levels", None)), **options
        )

    backend, arrays = stack.backend, fused if full_output else fused[:1]
    transforms = np.array([stack.transforms[number] for number in sorted(stack.transforms)])
    if crop:
        from mfif.alignment import common_area

        rows, columns = common_area(transforms, fused.image.shape)
        transforms = transforms @ [[1, 0, columns.start], [0, 1, rows.start], [0, 0, 1]]
        arrays = tuple(backend.copy(x.reshape(*x.shape[:2], -1), (rows, columns)) for x in arrays)
    image, *maps = arrays
    image = backend.get_image(image, -1 if stack.ndim == 3 else None)
    if not full_output:
        return image
    index, confidence = (backend.get_image(x, None) for x in maps)
    return Fusion(image, index, confidence, transforms)


def _check_options(method: str, function: Callable[..., Any], options: dict[str, Any]) -> None:
    signature = inspect.getfullargspec(function)
    known = list(options) if signature.varkw else signature.kwonlyargs
    for name in options:
        if name not in known:
            raise TypeError(f"method {method} has no option {name!r}; it has {', '.join(known) or 'none'}")


def _require_cuda(method: str) -> None:
    if method not in CUDA_METHODS:
        raise ValueError(f"method {method} has no CUDA path; pass NumPy arrays, and leave device out")


def _can_read_ahead(frames: Any, device: str | None) -> bool:
    """Tell whether to decode or upload the next frame on another thread.

    Any other source is the caller's code, which may be tied to its thread, as a camera's driver is.
    """
    files = hasattr(frames, "names")
    if device != "cuda":
        return files and thread_count() > 1
    on_host = isinstance(frames, list | tuple | np.ndarray) and not any(map(on_gpu, frames))
    return (files or on_host) and not choose_backend(device, None).simulated


class _Stack:
    """Feeds a method its frames, and remembers what the result needs to know of them."""

    def __init__(self, method: str, focus_channel: int | None) -> None:
        self.method, self.focus_channel = method, focus_channel
        self.transforms: dict[int, Array] = {}
        self.backend: Backend = CPU
        self.ndim = 3

    def read(
        self, frames: Any, align: Any, reference: int | None, device: str | None
    ) -> Generator[Frame, None, None]:
        stream = checked_frames(frames, reference, device)
        if _can_read_ahead(frames, device):
            stream = read_ahead(stream)
        if align is not False:
            from mfif.alignment import aligned

            stream = aligned(stream, align, chosen=reference is not None)
        for frame in stream:
            if not self.transforms:
                self._meet(frame)
            self.transforms[frame.number] = frame.transform
            yield frame

    def _meet(self, frame: Frame) -> None:
        self.backend, self.ndim, channels = frame.backend, frame.ndim, frame.pixels.shape[2]
        if frame.backend is not CPU:
            _require_cuda(self.method)
        if self.focus_channel is not None and self.focus_channel not in range(-channels, channels):
            raise ValueError(
                f"focus_channel is {self.focus_channel!r}, but the frames have {channels} channel(s)"
            )
