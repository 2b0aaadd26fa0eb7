"""Fusion in the nonsubsampled contourlet transform: an à trous pyramid whose bands are split by direction.

Every filter is a polynomial in one small kernel. The 36 bands are never stored: each is chosen from and
merged again as soon as it is reached, so memory holds one path through the tree of filters.
"""

import collections
import functools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.polynomial import Polynomial

from mfif.core.arrays import to_dtype
from mfif.core.frames import Frame
from mfif.fusion._bands import MOST_LEVELS, Maps, newer_wins
from mfif.fusion._focus import channel_weights, patched
from mfif.fusion._registry import Fused, Method, Request
from mfif.fusion._streaming import until_last
from mfif.kernels.fusion.blending import mix_channels
from mfif.kernels.fusion.circular import correlate_circular
from mfif.kernels.fusion.laplacian import laplacian_size
from mfif.kernels.runtime.arrays import Array

Kernel = tuple[tuple[int, float], ...]
"""Taps, each with its offset in a flattened plane. Its frequency response lies between −1 and 1."""

_X, _ROOT_2 = Polynomial([0, 1]), math.sqrt(2)
# Each bank is (analysis, synthesis) for the channel that passes where the kernel's response is 1, then −1.
# The pyramid's is the pair with one vanishing moment of da Cunha et al., which their toolbox calls "pyrexc".
_LOW = (1 + _X) * (_ROOT_2 + (1 - _ROOT_2) * _X) / 2
_DUAL = (1 + _X) * (_ROOT_2 + (4 - 3 * _ROOT_2) * _X + (2 * _ROOT_2 - 3) * _X**2) / 2
_PYRAMID = (_LOW, _DUAL), (_LOW(-_X), _DUAL(-_X))
# The directions' is Vetterli and Kovačević's 3/5 pair, "vk".
_FAN = ((1 + _X) / 2, (1 + _X) * (2 - _X) / 2), ((1 - _X) * (2 + _X) / 2, (1 - _X) / 2)
_DIRECTIONS = 1, 2, 4, 8, 16, 32
_BORDER = 32  # The image is mirrored this far, to keep its opposite edges apart.


def nsct(frames: Iterator[Frame], request: Request, *, directions: Sequence[int] = (16, 8, 8, 4)) -> Fused:
    """Keep the locally largest coefficients, in levels that have that many `directions`, the finest first.

    The transform is from A. L. da Cunha, J. Zhou and M. N. Do, IEEE Transactions on Image Processing 15(10),
    2006. The settings are those of Y. Liu, S. Liu and Z. Wang, Information Fusion 24, 2015.
    """
    if np.ndim(directions) != 1 or not 0 < len(directions) <= MOST_LEVELS or set(directions) - {*_DIRECTIONS}:
        raise ValueError(f"directions is {directions!r}; pass 1 to {MOST_LEVELS} numbers from {_DIRECTIONS}")
    maps = Maps()
    # Frames meet as in a tournament, because a result loses a little each time that it is transformed again.
    winners: list[tuple[int, Array]] = []
    for frame, last in until_last(patched(frames)):
        weights = channel_weights(frame.pixels.shape[2], request)
        if request.maps:
            maps.add(frame, laplacian_size(mix_channels(frame.pixels, weights)))
        count, image = 1, np.moveaxis(frame.pixels, -1, 0).astype(np.float32)
        while winners and (last or winners[-1][0] == count):
            before, old = winners.pop()
            image = old + _chosen_change(old, image, weights, directions, count / (before + count))
            count += before
        winners.append((count, image))
    return maps.attach(np.stack(list(to_dtype(image, frame.pixels.dtype)), axis=-1))


def _chosen_change(old: Array, new: Array, weights: Array, directions: Sequence[int], share: float) -> Array:
    """Return the part of ``new − old`` that the rule takes, with `share` of its lowest band.

    The transform is linear, so only the change's channels and the old image's grey go through it.
    """
    planes = np.concatenate([new - old, np.tensordot(weights, old, 1)[None]])
    planes = np.pad(planes, [(0, 0), (_BORDER, _BORDER), (_BORDER, _BORDER)], "symmetric")
    shape = planes.shape[1:]

    def choose(band: Array) -> Array:
        change, grey = band[:-1], band[-1].reshape(shape)
        return change * newer_wins(abs(grey + (weights @ change).reshape(shape)), abs(grey)).ravel()

    def wedge(band: Array, count: int, along: int, across: int, low: float, high: float) -> Array:
        """Fuse `count` directions whose frequency `across` is `low` to `high` times that `along`."""
        if count == 1:
            return choose(band)
        middle, steps = (low + high) / 2, round(2 / (high - low))
        # The response is sin(a) sin(b), where b changes sign along the wedge's middle.
        a, b = along, steps * across - round(steps * middle) * along
        upper = functools.partial(wedge, count=count // 2, along=along, across=across, low=middle, high=high)
        lower = functools.partial(wedge, count=count // 2, along=along, across=across, low=low, high=middle)
        return _through(band, _FAN, _cosine_difference(a - b, a + b), upper, lower)

    def fans(band: Array, count: int) -> Array:
        if count == 1:
            return choose(band)
        upright = functools.partial(wedge, count=count // 2, along=shape[1], across=1, low=-1, high=1)
        level = functools.partial(wedge, count=count // 2, along=1, across=shape[1], low=-1, high=1)
        return _through(band, _FAN, _cosine_difference(1, shape[1]), upright, level)

    def pyramid(band: Array, level: int) -> Array:
        if level == len(directions):
            return band[:-1] * np.float32(share)
        coarser = functools.partial(pyramid, level=level + 1)
        details = functools.partial(fans, count=directions[level])
        return _through(band, _PYRAMID, _binomial(1 << level, shape[1] << level), coarser, details)

    change = pyramid(planes.reshape(len(planes), -1), 0)
    return change.reshape(-1, *shape)[:, _BORDER:-_BORDER, _BORDER:-_BORDER]


def _through(
    band: Array, bank: Sequence[Sequence[Polynomial]], kernel: Kernel, *steps: Callable[[Array], Array]
) -> Array:
    """Split a band in two, give each half to its step, and merge what they return."""
    first, second = (
        _filtered(step(_filtered(band, analysis, kernel)), synthesis, kernel)
        for (analysis, synthesis), step in zip(bank, steps, strict=True)
    )
    return np.add(first, second, out=first)


def _filtered(band: Array, polynomial: Polynomial, kernel: Kernel) -> Array:
    return correlate_circular(band, *_taps(tuple(polynomial.coef), kernel))


@functools.lru_cache(256)
def _taps(coefficients: tuple[float, ...], kernel: Kernel) -> tuple[Array, Array]:
    """Return the offsets and taps of a polynomial in a kernel, by Horner's rule."""
    taps: dict[int, float] = {}
    for coefficient in reversed(coefficients):
        product = collections.defaultdict(float, {0: coefficient})
        for offset, tap in taps.items():
            for step, weight in kernel:
                product[offset + step] += tap * weight
        taps = product
    return np.array(list(taps), np.intp), np.array(list(taps.values()), np.float32)


def _cosine_difference(a: int, b: int) -> Kernel:
    """Return the kernel whose response is (cos a − cos b) / 2, for two offsets."""
    return (a, 0.25), (-a, 0.25), (b, -0.25), (-b, -0.25)


def _binomial(along: int, down: int) -> Kernel:
    """Return twice the 3×3 binomial kernel, less the identity, with its taps those offsets apart."""
    taps = {-1: 0.25, 0: 0.5, 1: 0.25}
    return (0, -1.0), *((y * down + x * along, 2 * taps[y] * taps[x]) for y in taps for x in taps)


METHOD = Method(nsct)
