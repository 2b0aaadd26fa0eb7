"""One image in a file, known from its header and decoded on request."""

import contextlib
import dataclasses
import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mfif.io._metadata import Metadata
from mfif.kernels.runtime.copying import contiguous

Array = NDArray[Any]
Coordinates = tuple[tuple[str, int | str], ...]
"""Where a stack lies among others: (("p", 1), ("t", 20)) is position 1 at time point 20."""
READ_ERRORS = (ValueError, OSError, ImportError, MemoryError)
"""All that `reading` raises."""

# For each EXIF orientation, the steps along rows and columns that undo it. From 5 up, transpose first.
_STEPS = {2: (1, -1), 3: (-1, -1), 4: (-1, 1), 5: (1, 1), 6: (1, -1), 7: (-1, -1), 8: (-1, 1)}


@dataclasses.dataclass(frozen=True)
class Plane:
    """An image that can be decoded. It holds no open file, so threads and processes can share it."""

    path: Path
    stored_shape: tuple[int, int, int]
    """(H, W, C) of what `decode` returns."""
    dtype: np.dtype
    decode: Callable[..., Array]
    describe: Callable[[], Metadata]
    alpha: bool = False
    orientation: int = 1
    software: str = ""
    part: str = ""
    """Which of a file's several frames this is."""
    at: Coordinates = ()
    """Which of a file's several positions and time points it belongs to."""
    companions: frozenset[Path] = frozenset()
    """The other files of a data set that spans several."""
    chunk: tuple[int, int, int] | None = None
    """The frames, rows and columns that are stored together, if `decode` also takes (rows, columns)."""
    derived: str = ""
    """What it is, if its file calls it a thumbnail or a projection of other planes."""

    @property
    def stack(self) -> str:
        """The label of its stack, such as ``"p1_t20"``."""
        return "_".join(i.replace("/", "") if isinstance(i, str) else f"{axis}{i}" for axis, i in self.at)

    @property
    def name(self) -> str:
        """What messages call it."""
        return f"{self.path} ({self.part})" if self.part else str(self.path)

    @property
    def transposed(self) -> bool:
        """Whether the orientation swaps rows and columns."""
        return self.orientation in (5, 6, 7, 8)

    def shape(self, alpha: bool) -> tuple[int, ...]:
        """Return the shape of what `read` returns."""
        height, width, channels = self.stored_shape
        channels -= self.alpha and not alpha
        size = (width, height) if self.transposed else (height, width)
        return size if channels == 1 else (*size, channels)

    def read(self, alpha: bool) -> Array:
        """Return the pixels upright, with or without their alpha channel."""
        with reading(self.name):
            pixels = self.decode().reshape(self.stored_shape)
        if self.alpha and not alpha:
            pixels = pixels[..., :-1]
        if self.transposed:
            pixels = pixels.swapaxes(0, 1)
        rows, columns = _STEPS.get(self.orientation, (1, 1))
        return contiguous(pixels[::rows, ::columns].astype(self.dtype, copy=False)).reshape(self.shape(alpha))

    def metadata(self) -> Metadata:
        """Return what the file says about the upright pixels."""
        with reading(self.name):
            found = self.describe()
        dpi, size = (p[::-1] if p and self.transposed else p for p in (found.dpi, found.pixel_size))
        return dataclasses.replace(found, alpha=self.alpha, dpi=dpi, pixel_size=size)


def as_stored(image: Array, metadata: Metadata) -> Array:
    """Undo the conversion that reading made, from int16 to float32 for example."""
    if metadata.stored_dtype is None or image.dtype.kind != "f":
        return image
    dtype = np.dtype(metadata.stored_dtype)
    if dtype.kind != "f":
        image = np.rint(image).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return image.astype(dtype)


class Unsupported(ValueError):
    """A sound file that cannot be used. The message says why, and what to do."""


@contextlib.contextmanager
def reading(name: object) -> Iterator[None]:
    """Turn whatever a decoder raises into an error that names the file."""
    try:
        yield
    except (Unsupported, ImportError) as error:
        kind = ImportError if isinstance(error, ImportError) else ValueError
        raise kind(f"cannot read {name}: {error}") from error
    except MemoryError as error:
        raise MemoryError(f"cannot read {name}: there is not enough memory") from error
    except Exception as error:  # On damaged input, decoders raise anything from KeyError to struct.error.
        if isinstance(error, OSError) and error.filename:
            raise type(error)(f"cannot read {name}: {error.strerror}") from error
        raise ValueError(f"cannot read {name}: the file is damaged or incomplete ({error})") from error


def cmyk_to_rgb(inks: Array, icc: bytes | None) -> Array:
    """Convert (H, W, 4) ink amounts to sRGB, through their profile if they have one."""
    white = np.iinfo(inks.dtype).max
    if not icc:
        light = (white - inks).astype(np.uint32)
        return ((light[..., :3] * light[..., 3:] + white // 2) // white).astype(inks.dtype)
    if white != 255:
        raise Unsupported("it is 16-bit CMYK with a colour profile; convert it to RGB")
    from PIL import Image, ImageCms

    image = Image.frombytes("CMYK", inks.shape[1::-1], inks.tobytes())
    srgb = ImageCms.createProfile("sRGB")
    return np.asarray(ImageCms.profileToProfile(image, io.BytesIO(icc), srgb, outputMode="RGB"))
