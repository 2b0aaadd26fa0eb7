"""Slow, obvious twins of the tuned metrics, on whole float64 images."""

import numpy as np
from scipy import ndimage, signal

SOBEL = np.outer([1, 2, 1], [-1, 0, 1])


def sigmoid(t, top, slope, centre):
    return top / (1 + np.exp(-slope * (t - centre)))


def ratio(u, v):
    return np.minimum(u, v) / np.maximum(u, v)


def stretch(x):
    return np.floor((x - x.min()) / (x.max() - x.min()) * 255 + 0.5)


def gradient(x):
    across, down = (ndimage.correlate(x, k, mode="constant") for k in (SOBEL, SOBEL.T))
    return np.sqrt(across**2 + down**2), np.where(across == 0, np.pi / 2, np.arctan(-down / across))


def spectral(x, response, divisor):
    down, across = np.ix_(*(np.fft.fftfreq(n) * n for n in x.shape))
    return np.fft.ifft2(np.fft.fft2(x) * response(2 / divisor * np.hypot(down, across))).real


@np.errstate(all="ignore")
def q_abf(*images):
    *sources, (strength_f, angle_f) = map(gradient, images)
    kept = 0
    for strength, angle in sources:
        agreement = np.where(strength == strength_f, strength_f, ratio(strength, strength_f))
        alignment = 1 - abs(angle - angle_f) * 2 / np.pi
        kept += np.sum(strength * sigmoid(agreement, 0.9994, 15, 0.5) * sigmoid(alignment, 0.9879, 22, 0.8))
    return kept / sum(strength.sum() for strength, _ in sources)


def q_cb(*images):
    def contrast(x):
        x = spectral(
            stretch(x), lambda r: np.exp(-((r / 15.387) ** 2)) - 0.7622 * np.exp(-((r / 1.3456) ** 2)), 30
        )
        squares = np.add.outer(*[np.arange(-15, 16) ** 2] * 2)
        near, far = (signal.correlate2d(x, np.exp(-squares / (2 * s * s)) / s**2, "same") for s in (2, 4))
        c = abs(near / far - 1)
        return c**3 / (c**2 + 1e-4)

    a, b, f = map(contrast, images)
    return np.mean((a**2 * ratio(a, f) + b**2 * ratio(b, f)) / (a**2 + b**2))


@np.errstate(all="ignore")
def q_cv(*images):
    def blocks(x):
        x = np.pad(x, [(0, -n % 16) for n in x.shape])
        return x.reshape(len(x) // 16, 16, -1, 16).sum((1, 3))

    def response(r):
        return 2.6 * (0.0192 + 0.144 * r) * np.exp(-((0.144 * r) ** 1.1))

    *sources, fused = map(stretch, images)
    errors = [blocks(spectral(x - fused, response, 8) ** 2) / 256 for x in sources]
    return np.average(errors, weights=[blocks(gradient(x)[0] ** 5) for x in sources])
