"""The metric of phase congruency."""

from math import log, pi, sqrt

import numpy as np

from mfif.kernels.metrics.phase import EPSILON, add_orientation
from mfif.kernels.metrics.windows import moments
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.threads import parallel, thread_count
from mfif.metrics._define import metric
from mfif.metrics._images import Images
from mfif.metrics._tiles import gaussian, sum_tiles
from mfif.metrics.scoring import Score


def _filter_bank(shape: tuple[int, ...], centred: bool) -> tuple[Array, Array]:
    """Return the log-Gabor filters of four scales, and the direction of each frequency, in DFT order."""
    down, across = np.ix_(*(np.fft.fftfreq(n) * n / (n - n % 2) for n in shape))
    radius = cutoff = np.sqrt(across**2 + down**2)
    if not centred:  # For odd sizes, Z. Liu's low-pass filter is off by one sample.
        cutoff = np.hypot(*np.ix_(*(((np.arange(n) - n // 2) % n - n // 2) / n for n in shape)))
    low_pass = 1 / (1 + (cutoff / 0.45) ** 30)
    bank = [low_pass * np.exp(-(np.log(3 * 2.1**s * radius) ** 2) / (2 * log(0.55) ** 2)) for s in range(4)]
    return np.array(bank), np.arctan2(-down, across)


def _noise_gain(bank: Array, spread: Array) -> float:
    """Return the noise threshold of one orientation, over the root of the finest scale's median power."""
    total = bank.sum(0) * spread
    even = (total + np.roll(total[::-1, ::-1], 1, (0, 1))) / 2
    gain = np.sqrt(np.sum(even**2) / np.sum((bank[0] * spread) ** 2) / log(2))
    return gain * (sqrt(pi / 2) + 2 * sqrt(2 - pi / 2)) / 1.7


def _congruency(plane: Array, bank: Array, direction: Array, gains: dict[float, float], out: Array) -> None:
    """Write an image's phase congruency and its larger and smaller moment to `out`."""
    from scipy import fft

    spectrum = fft.fft2(plane.astype(np.float64), workers=thread_count())
    responses, sums = np.empty(bank.shape, np.complex128), np.zeros((5, *plane.shape))
    for angle in np.arange(6) * pi / 6:
        spread = np.exp(-((pi - abs(abs(direction - angle) - pi)) ** 2) / (2 * (pi / 7.2) ** 2))
        if angle not in gains:
            gains[angle] = _noise_gain(bank, spread)
        np.multiply(bank, spectrum * spread, out=responses)
        responses = fft.ifft2(responses, overwrite_x=True, workers=thread_count())
        power = responses[0].real ** 2 + responses[0].imag ** 2
        noise = gains[angle] * sqrt(np.median(power, overwrite_input=True))
        parallel(add_orientation, len(plane), responses, noise, angle, sums, cost=8 * plane.shape[1])
    del responses
    energy, amplitude, xx, yy, xy = sums
    gap = np.sqrt(xy**2 + (xx - yy) ** 2) + EPSILON
    out[0], out[1], out[2] = energy / (amplitude + EPSILON), (xx + yy + gap) / 2, (xx + yy - gap) / 2


def _correlation_sums(tile: Array) -> list[float]:
    """Sum the best local correlation of each kind of map, and count the pixels that have a feature."""
    a, b, fused = tile.reshape(3, 3, *tile.shape[1:])
    best, taps = [], gaussian(11, 1.5)
    for maps in a, b, np.where(a[0] > b[0], a, b):
        mask = maps[0] > 0.1
        pairs = zip(maps * mask, fused, strict=True)
        yy, ff, yf = np.stack([moments(np.array(pair), taps, 0.0)[2:] for pair in pairs], 1)
        inside = mask[5:-5, 5:-5]
        best.append((yf + EPSILON) / (np.sqrt(yy * ff) + EPSILON) * inside)
    return [*np.max(best, 0).sum(axis=(1, 2)), inside.sum()]


@metric(
    "Zhao, Laganière and Liu, IJICIC 3(6A), 2007",
    (0, 1),
    "ZL",
    {"yliu": {"toolbox": "YL"}},
    least_size=11,
    default=False,
)
def q_p(images: Images, variant: str = "") -> Score:
    """Correlation of phase congruency and its moments. "yliu" differs only where a size is odd.

    From 0 to 1. Higher is better. See `evaluate` for the parameters, and `describe` for the paper.

    Examples
    --------
    >>> import mfif, numpy as np, skimage.data
    >>> a = skimage.data.camera()[100:164, 200:264]
    >>> round(mfif.metrics.q_p(a, a.T, np.maximum(a, a.T)), 2)
    0.51
    """
    shape = images.fused.shape
    bank, direction = _filter_bank(shape, centred=bool(variant))
    maps = np.empty((3, 3, *shape))
    gains: dict[float, float] = {}
    for plane, out in zip(images.stack, maps, strict=True):
        _congruency(plane, bank, direction, gains, out)
    sums = sum_tiles(_correlation_sums, maps.reshape(9, *shape), 11, "constant")
    return np.prod(sums[:3] / sums[3])
