"""Small stacks whose sharp image is known."""

import numpy as np
from scipy.ndimage import gaussian_filter


def texture(shape, seed=0):
    """Return detail at several scales, within 0..1, that all channels share in part."""
    rng = np.random.default_rng(seed)
    plane = sum(sigma * gaussian_filter(rng.normal(size=shape[:2]), sigma) for sigma in (0.7, 2, 6))
    image = np.clip(0.5 + plane / (6 * plane.std()), 0, 1)
    return image if len(shape) == 2 else image[..., None] * np.linspace(1, 0.7, shape[2])


def stripes(count, shape=(96, 240), seed=0):
    """Return uint8 frames that are each sharp in one upright stripe, the truth, and each pixel's stripe."""
    sharp = 255 * texture(shape, seed)
    labels = np.broadcast_to(np.arange(shape[1]) * count // shape[1], shape[:2])
    versions = np.array([gaussian_filter(sharp, 1.5 * min(step, 3), axes=(0, 1)) for step in range(count)])
    frames = np.array([versions[(abs(labels - number), *np.indices(shape[:2]))] for number in range(count)])
    return frames.round().astype(np.uint8), sharp.round().astype(np.uint8), labels


def sweep(count, noise, shape=(64, 128)):
    """Return noisy uint8 frames whose focus crosses a tilted plane from left to right, and the truth."""
    sharp, (y, x) = 255 * texture(shape), np.indices(shape)
    versions = np.array([gaussian_filter(sharp, sigma) for sigma in np.linspace(0, 4, 33)])
    steps = abs(x / x.max() - np.linspace(0, 1, count)[:, None, None]) * 32
    frames = versions[steps.round().astype(int), y, x] + np.random.default_rng(0).normal(
        0, noise, steps.shape
    )
    return frames.clip(0, 255).round().astype(np.uint8), sharp


def psnr(image, truth, white=255):
    error = np.mean((np.asarray(image, float) - truth) ** 2)
    return 10 * np.log10(white**2 / error) if error else np.inf
