"""Multi-scale weighted gradient-based fusion."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import fft, ndimage
from skimage import morphology

from mfif.core.arrays import positive
from mfif.core.frames import Frame
from mfif.fusion._focus import patched
from mfif.fusion._registry import Fused, Method, Request
from mfif.fusion._streaming import Focus, fold
from mfif.kernels.filters.separable import correlate
from mfif.kernels.runtime.arrays import Array

# The authors' constants for registered images. Black to white is 1, and lengths are in pixels.
_ANISOTROPY = 0.5  # What an edge adds to the saliency, beyond what a corner does
_LEAST_LEAD = 0.8 / 255  # By which a frame must be more salient to claim a pixel
_GAP_RADIUS = 9  # Gaps in a region that such a disc cannot enter are closed.
_RIM = 12  # A strip of a region along the image's border that is no wider than this is dropped.
_BAND = 1.5, 2.1  # The squares, in units of the large σ, that shrink and grow the region to leave a band
_STEEPNESS = 5  # How sharply a weight rises once fine detail passes `_stray_mark`
_STEPS, _RATE = 500, 0.1  # Of the descent from the weighted mean towards the fused gradients
_TINY = np.float32(1e-12)


def mwgf(
    frames: Iterator[Frame], request: Request, *, large_sigma: float = 4, small_sigma: float = 0.5
) -> Fused:
    """Find one focused region at a large scale, weigh the band around it at a small one, and fuse gradients.

    The sigmas are those of the windows of the structure tensor, in pixels. The method assumes that each frame
    of a pair is sharp in one connected region.

    Z. Zhou, S. Li and B. Wang, "Multi-scale weighted gradient-based fusion for multi-focus images",
    Information Fusion 20, 2014.
    """
    sigmas = positive(large_sigma, "large_sigma"), positive(small_sigma, "small_sigma")

    def measure(grey: Array) -> Focus:
        gradients = _gradients(grey)
        return Focus([_saliency(*gradients, sigma) for sigma in sigmas], grey)

    def weigh(old: Focus, new: Focus) -> Array:
        # The region is that of the frame that leads in less of the image.
        lead = np.sign(new.scores[0] - old.scores[0]).sum(dtype=float)
        return _weight(new, old, sigmas[0]) if lead <= 0 else 1 - _weight(old, new, sigmas[0])

    return fold(patched(frames), request, measure, weigh, _fuse_gradients)


def _gradients(plane: Array) -> tuple[Array, Array]:
    """Return the backward differences along and down."""
    return np.diff(plane, axis=1, prepend=plane[:, :1]), np.diff(plane, axis=0, prepend=plane[:1])


def _saliency(along: Array, down: Array, sigma: float) -> Array:
    """Return ``sqrt((s1 + s2)² + α (s1 − s2)²)``, where s² are the structure tensor's eigenvalues."""
    radius = min(math.ceil(6 * sigma) // 2, max(along.shape))
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    xx, xy, yy = (correlate(product, taps / taps.sum()) for product in (along**2, along * down, down**2))
    product = np.sqrt(np.maximum(xx * yy - xy**2, 0))
    return np.sqrt((1 + _ANISOTROPY) * (xx + yy) + 2 * (1 - _ANISOTROPY) * product)


def _weight(own: Focus, other: Focus, sigma: float) -> Array:
    """Return the weight of the frame that is sharp in the smaller part of the image."""
    region = _region(own.scores[0] > other.scores[0] + _LEAST_LEAD)
    inside = ndimage.minimum_filter(region, math.ceil(_BAND[0] * sigma))
    outside = ~ndimage.maximum_filter(region, math.ceil(_BAND[1] * sigma))
    band = ~(inside | outside)
    mine, theirs = own.scores[1], other.scores[1]
    leads = mine >= theirs
    marks = _stray_mark(mine[outside & (mine > theirs)]), _stray_mark(theirs[inside & ~leads])
    high, low = np.maximum(mine, theirs)[band], np.minimum(mine, theirs)[band]
    mark = np.where(leads[band], *marks)
    # The exponent is capped where the weight is 1 to float32's precision.
    odds = 1 + np.exp(np.minimum(_STEEPNESS * (high / (mark + _TINY) - 1), 20))
    share = odds / (odds + np.exp((low - high) / (low + high + _TINY)))
    weight = inside.astype(np.float32)
    weight[band] = np.where(leads[band], share, 1 - share)
    return ndimage.median_filter(weight, 3)


def _stray_mark(saliencies: Array) -> float:
    """Return the typical saliency with which a frame leads by chance, where it is blurred."""
    return float(np.median(saliencies)) if saliencies.size else 0.0


def _region(claimed: Array) -> Array:
    """Return the largest region of claimed pixels, without gaps, holes, or strips along the border."""
    if not claimed.any():
        return claimed
    closed = morphology.closing(claimed, morphology.disk(_GAP_RADIUS, decomposition="sequence"))
    region = ~_largest(~_largest(closed))
    for view in region, region[::-1], region.T, region.T[::-1]:
        rim = view[:_RIM]
        rim &= rim.all(axis=0) | ~np.logical_and.accumulate(rim)
    return region


def _largest(mask: Array) -> Array:
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    return labels == 1 + np.bincount(labels.ravel())[1:].argmax() if count else mask


def _fuse_gradients(first: Array, second: Array, weight: Array) -> Array:
    """Return what to add to the weighted mean of two (H, W, C) images to reach their fused gradients."""
    height, width = weight.shape
    # The descent is linear, so each cosine's share of all its steps is known at once.
    decay = np.add.outer(*(2 - 2 * np.cos(np.pi * np.arange(size) / size) for size in (height, width)))
    gain = ((1 - (1 - _RATE * decay) ** _STEPS) / np.maximum(decay, _TINY)).astype(np.float32)
    change = np.empty(first.shape, np.float32)
    for channel in range(first.shape[2]):
        a, b = (image[..., channel].astype(np.float64) for image in (first, second))
        mean = _gradients(a + weight * (b - a))
        fused = _principal(np.multiply(_gradients(a), 1 - weight), np.multiply(_gradients(b), weight))
        along, down = mean - fused
        divergence = np.diff(along, axis=1, append=0) + np.diff(down, axis=0, append=0)
        change[..., channel] = fft.idctn(gain * fft.dctn(divergence.astype(np.float32)))
    return change


def _principal(first: Array, second: Array) -> Array:
    """Return the principal axis of two (2, H, W) gradients' structure tensor, pointing as their sum does."""
    (xx, yy), xy = first**2 + second**2, first[0] * first[1] + second[0] * second[1]
    angle = np.arctan2(2 * xy, xx - yy) / 2
    axis = np.sqrt((xx + yy + np.hypot(xx - yy, 2 * xy)) / 2) * np.array([np.cos(angle), np.sin(angle)])
    return axis * np.sign(np.sum(axis * (first + second), axis=0))


METHOD = Method(mwgf)
