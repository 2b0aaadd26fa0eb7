"""Slow, obvious float64 twins of the domain-transform kernels."""

import numpy as np


def distances(guide, sigma_s, sigma_r, wang):
    """Along the rows of an (H, W, C) guide."""
    padded = np.pad(guide.astype(float), ((0, 0), (0, 2), (0, 0)), mode="edge")
    slope, bend = np.diff(padded, axis=1)[:, :-1], np.diff(padded, 2, axis=1)
    ratio = sigma_s / sigma_r
    if wang:
        return np.sqrt(1 + ratio * (slope**2).sum(-1)) + (ratio + sigma_r) * abs(bend).sum(-1) / 2
    return 1 + ratio * abs(slope).sum(-1)


def filter_rows(image, weights):
    out = image.astype(float)
    for x in range(out.shape[1] - 1):
        out[:, x + 1] += weights[:, x, None] * (out[:, x] - out[:, x + 1])
    for x in reversed(range(out.shape[1] - 1)):
        out[:, x] += weights[:, x, None] * (out[:, x + 1] - out[:, x])
    return out


def edge_aware(image, guide, sigma_s, sigma_r, iterations, wang):
    """Filter an (H, W, C) image. Each σ is a number or an (H, W) map."""
    sigma_s, sigma_r = np.asarray(sigma_s, float), np.asarray(sigma_r, float)
    for k in range(1, iterations + 1):
        for _ in "rows", "columns":
            sigma = sigma_s * np.sqrt(3) * 2 ** (iterations - k) / np.sqrt(4**iterations - 1)
            image = filter_rows(image, np.exp(-np.sqrt(2) * distances(guide, sigma_s, sigma_r, wang) / sigma))
            image, guide, sigma_s, sigma_r = image.swapaxes(0, 1), guide.swapaxes(0, 1), sigma_s.T, sigma_r.T
    return image
