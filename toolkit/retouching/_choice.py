"""The map that says which frame to take at each pixel."""

import os

import numpy as np
from numpy.typing import ArrayLike

from mfif.io import read_image
from mfif.kernels.runtime.arrays import Array

KEEP = -1


def read_choice(path: str | os.PathLike[str], count: int) -> Array:
    """Read an image file as the `choice` of `mfif.retouch`.

    Parameters
    ----------
    path : str or path
        A PNG or TIFF whose values are frame numbers. Transparent pixels, white ones and -1 keep the result.
    count : int
        The number of frames.

    Returns
    -------
    (H, W) array of int32
        Or (H, W, C), if the file's channels differ.

    Examples
    --------
    >>> import mfif, numpy as np, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     mfif.io.imwrite(f"{folder}/choice.png", np.uint8([[0, 4, 255]]))
    ...     mfif.retouching.read_choice(f"{folder}/choice.png", 5).tolist()
    [[0, 4, -1]]
    """
    values, metadata = read_image(path)
    values = np.atleast_3d(values)
    white = np.iinfo(values.dtype).max if values.dtype.kind == "u" else 1
    keep = np.zeros((*values.shape[:2], 1), bool)
    if metadata.alpha:
        values, keep = values[..., :-1], values[..., -1:] < white / 2
    if (values == values[..., :1]).all():  # Editors save grey as RGB.
        values = values[..., :1]
    if values.dtype.kind == "u" and white >= count:
        keep = keep | (values == white)
    choice = check_numbers(np.where(keep, np.int8(KEEP), values), count, os.fspath(path))
    return choice[..., 0] if choice.shape[2] == 1 else choice


def check_numbers(choice: ArrayLike, count: int, name: str) -> Array:
    """Return a map as int32, or raise unless it holds only frame numbers and `KEEP`."""
    values = np.asarray(choice)
    if values.dtype.kind not in "iuf":
        raise TypeError(f"{name} has dtype {values.dtype}; pass frame numbers, as in np.where(mask, 3, -1)")
    wrong = (values < KEEP) | (values >= count)
    if values.dtype.kind == "f":
        wrong |= values != np.rint(values)
    if wrong.any():
        raise ValueError(
            f"{name} holds the value {values[wrong][0]}, but the frames are numbered 0 to {count - 1}; "
            "mark what is to be kept with -1, or in a file with white, and paint with hard edges"
        )
    return values.astype(np.int32)
