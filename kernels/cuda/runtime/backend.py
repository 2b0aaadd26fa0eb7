"""Arrays on a GPU: taking them from other libraries, allocating, launching, and handing them back."""

import functools
import math
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import TypeVarTuple, cast

import numpy as np
from numpy.typing import DTypeLike

from mfif.kernels.runtime.arrays import DeviceArray
from mfif.kernels.runtime.backend import Backend, Foreign, detached, on_gpu, sample_grid
from mfif.kernels.runtime.jit import float32

Arguments = TypeVarTuple("Arguments")

LEGACY_STREAM = 1  # CUDA's handle for the default stream, which libraries also call 0


@functools.cache
def _target(process: int) -> ModuleType:
    """Return the `jit` module, once it is known to work. Importing it is what touches the driver."""
    from mfif.kernels.cuda.runtime import jit

    if not jit.cuda.is_available():
        raise RuntimeError("no usable CUDA GPU was found; `mfif info` says what is missing")
    if np.lib.NumpyVersion(np.__version__) >= "2.5.0" and not jit.SIMULATED:
        raise RuntimeError(
            f"numba-cuda cannot compile under NumPy {np.__version__}; install mfif's cuda extra"
        )
    return jit


@functools.cache
def _own_stream(number: int, purpose: str) -> Foreign:
    """Return a stream on GPU `number` that other libraries can share. It waits for the default one."""
    return _target(os.getpid()).cuda.stream()


class Gpu(Backend):
    """The current GPU. Work goes on the stream of the library that made `like`, and uses its allocator."""

    def __init__(self, like: Foreign) -> None:
        jit = _target(os.getpid())
        self.cuda, self.simulated, self.from_host = jit.cuda, jit.SIMULATED, not on_gpu(like)
        # A subclass may live in any module, so look for the library among its bases.
        homes = (
            set() if self.from_host else {kind.__module__.partition(".")[0] for kind in type(like).__mro__}
        )
        self.library_name = next(iter(homes & {"torch", "cupy"}), "")
        self.library: Foreign = sys.modules.get(self.library_name)
        self.number = 0 if self.simulated else int(self.cuda.get_current_device().id)
        if self.library:
            home = like.device.index if self.library_name == "torch" else like.device.id
            if home != self.number:
                raise ValueError(
                    f"the data is on GPU {home}, but GPU {self.number} is current; select its GPU"
                )
        handle = 0 if self.from_host else self._stream_of(like)
        own = handle <= LEGACY_STREAM
        self.stream = _own_stream(self.number, "compute") if own else self.cuda.external_stream(handle)

    def _stream_of(self, array: Foreign) -> int:
        if self.library_name == "torch":  # Its array interface predates streams.
            return self.library.cuda.current_stream(array.device).cuda_stream
        return array.__cuda_array_interface__.get("stream") or 0

    def stream_handle(self) -> tuple[int, int] | None:
        return None if self.simulated else (self.number, int(self.stream.handle))

    def launch(
        self,
        kernel: Callable[[*Arguments], None],
        blocks: tuple[int, ...],
        threads: tuple[int, ...],
        *args: *Arguments,
    ) -> None:
        """Queue a kernel on this backend's stream."""
        if not self.simulated:  # Numba warns of fewer than 128 blocks, however small the image.
            blocks = max(blocks[0], -(-128 // math.prod(blocks[1:]))), *blocks[1:]
        cast(Foreign, kernel)[blocks, threads, self.stream](*args)

    def launch_2d(
        self, kernel: Callable[[*Arguments], None], shape: tuple[int, ...], *args: *Arguments
    ) -> None:
        """Queue a kernel with a thread for each (x, y) of `shape`, (H, W) or (N, H, W), along z for N."""
        *count, height, width = shape
        self.launch(kernel, (-(-width // 32), -(-height // 8), *count), (32, 8), *args)

    @staticmethod
    def top(array: DeviceArray) -> float:
        """Return the `top` that `jit.rounded` needs for storing into `array`."""
        return float32(np.iinfo(array.dtype).max if array.dtype.kind == "u" else 0)

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> DeviceArray:
        dtype = np.dtype(dtype)
        try:
            if self.library_name == "torch":
                kind = getattr(self.library, dtype.name)
                return self.view(self.library.empty(shape, dtype=kind, device="cuda"))
            if self.library_name == "cupy":
                return self.view(self.library.empty(shape, dtype))
            return self.cuda.device_array(shape, dtype, stream=self.stream)
        except Exception as error:  # Each library has its own class for this.
            if "outofmemory" not in f"{type(error).__name__}{error}".lower().replace("_", ""):
                raise
            size = math.prod(shape) * dtype.itemsize / 2**20
            raise MemoryError(
                f"the GPU has no room for {size:.0f} MiB more; free some, or use the CPU"
            ) from error

    def view(self, array: Foreign, **layout: object) -> DeviceArray:
        if hasattr(array, "__cuda_ndarray__") and not layout:
            return array
        array = detached(array)
        interface = array.__cuda_array_interface__ | layout | {"stream": None}
        return self.cuda.from_cuda_array_interface(interface, owner=array)

    def put(self, array: Foreign) -> DeviceArray:
        if on_gpu(array) or hasattr(array, "__cuda_ndarray__"):
            return self.view(array)
        # An axis made by `None` has a stride of 0, which Numba would take for broadcasting.
        array = np.ravel(array).reshape(np.shape(array))
        result: Foreign = self.empty(array.shape, array.dtype)
        # Its own stream lets an upload from another thread run beside the kernels. That needs fresh
        # memory: what a library's allocator recycles may still be in use on the computing stream.
        stream = self.stream if self.library else _own_stream(self.number, "upload")
        result.copy_to_device(array, stream=stream)
        stream.synchronize()
        return result

    def put_image(self, image: Foreign, channel_axis: int | None) -> DeviceArray:
        if isinstance(image, np.ndarray):
            return self.put(super().put_image(image, channel_axis))
        if channel_axis == 2:
            return self._contiguous(image)
        axes = [axis for axis in range(image.ndim) if axis != channel_axis]
        shape, strides = (
            (*(values[axis] for axis in axes), lone if channel_axis is None else values[channel_axis])
            for values, lone in ((image.shape, 1), (image.strides, image.dtype.itemsize))
        )
        return self._contiguous(self.view(image, shape=shape, strides=strides))

    def _contiguous(self, image: Foreign) -> DeviceArray:
        return image if image.is_c_contiguous() else self.copy(image)

    def copy(self, image: DeviceArray, window: tuple[slice, ...] = (slice(None),) * 2) -> DeviceArray:
        from mfif.kernels.cuda.runtime.copying import gather

        rows, columns = (range(length)[part] for length, part in zip(image.shape, window, strict=False))
        result = self.empty((len(rows), len(columns), image.shape[2]), image.dtype)
        steps = rows.start, rows.step, columns.start, columns.step
        self.launch_2d(gather, result.shape[:2], image, result, *steps)
        return result

    def get(self, array: Foreign) -> DeviceArray:
        if self.from_host:
            return self.to_host(array)
        if self.library is None:
            return array
        bare = self.view(array, version=3)  # Without a stream, which the library would wait for.
        return self.library.as_tensor(bare) if self.library_name == "torch" else self.library.asarray(bare)

    def get_image(self, image: DeviceArray, channel_axis: int | None) -> DeviceArray:
        if self.from_host or channel_axis is None:
            return super().get_image(image, channel_axis)
        axes = [0, 1]
        axes.insert(channel_axis % 3, 2)
        if axes != [0, 1, 2]:
            shape, strides = (tuple(values[axis] for axis in axes) for values in (image.shape, image.strides))
            image = self._contiguous(self.view(image, shape=shape, strides=strides))
        return self.get(image)

    def address(self, array: Foreign) -> int:
        return array.ctypes.data if self.simulated else array.__cuda_array_interface__["data"][0]

    def to_host(self, array: Foreign) -> DeviceArray:
        if isinstance(array, np.ndarray):  # The simulator's reshaped arrays are NumPy's.
            return array
        result = array.copy_to_host(stream=self.stream)
        self.stream.synchronize()
        return result

    def sample(self, image: DeviceArray) -> DeviceArray:
        return self.to_host(self.copy(image, sample_grid(image.shape)))
