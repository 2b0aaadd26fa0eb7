"""Denoising with each term of equation 17 alone: ``python -m tests.benchmarks.equation17 PHOTOS``."""

import sys

import numba
import numpy as np

import mfif


def slope(first, second, ratio, sigma_r):
    return np.sqrt(1 + ratio * np.sum(first**2, axis=-1))


def steep_slope(first, second, ratio, sigma_r):
    return slope(first, second, ratio**2, sigma_r)


def bend(first, second, ratio, sigma_r):
    return (ratio + sigma_r) * np.sum(abs(second), axis=-1) / 2


DISTANCES = {
    "the bend alone": lambda *terms: 1 + bend(*terms),
    "the ratio squared under the root": lambda *terms: steep_slope(*terms) + bend(*terms),
    "that, without the bend": steep_slope,
}


@numba.njit
def sweep(image, weights):
    height, width, channels = image.shape
    for start, stop, step in (1, height, 1), (height - 2, -1, -1):
        for y in range(start, stop, step):
            for x in range(width):
                for c in range(channels):
                    image[y, x, c] += weights[min(y, y - step), x] * (image[y - step, x, c] - image[y, x, c])


def filter_with(distance):
    def smooth(image, sigma_s, sigma_r):
        views = np.atleast_3d(image).swapaxes(0, 1), np.atleast_3d(image)
        steps = [np.diff(view, axis=0, append=view[[-1, -1]]) for view in views]
        lengths = [distance(d[:-1], np.diff(d, axis=0), sigma_s / sigma_r, sigma_r) for d in steps]
        for sigma in (sigma_s * factor * (3 / 63) ** 0.5 for factor in (4, 2, 1)):
            for view, length in zip(views, lengths, strict=True):
                sweep(view, np.exp(-(2**0.5) / sigma * length))
        return image

    return smooth


def main(photos):
    grid = {"sigma_s": [1.4, 2, 2.8, 4, 8, 16], "sigma_r": [0.13, 0.19, 0.27, 0.38, 0.54, 0.76]}
    filters = {
        "equation 17": "edge_aware",
        "equation 17, default sigmas": ("edge_aware", {"sigma_s": None, "sigma_r": None}),
        **{label: (filter_with(distance), grid) for label, distance in DISTANCES.items()},
        "Gastal and Oliveira": "domain_transform",
    }
    print(mfif.compare_filters(photos, filters=filters, pictures=False))
    for noise in 0.01, 0.02, 0.03, 0.1:
        print(
            mfif.compare_filters(photos, filters=dict(list(filters.items())[:2]), noise=noise, pictures=False)
        )


if __name__ == "__main__":
    main(sys.argv[1])
