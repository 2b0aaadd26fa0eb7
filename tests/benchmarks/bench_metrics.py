"""The metrics beside scikit-image's Gaussian SSIM, a yardstick that every machine has."""

from functools import partial

import numpy as np
from scipy.ndimage import uniform_filter
from skimage import data
from skimage.metrics import structural_similarity

from mfif import metrics
from tests.benchmarks.timing import Case

SIX = ["q_mi", "q_g", "q_abf", "q_m", "q_y", "q_cb"]


def scene(height, width, layout):
    """Return two sources and their fusion, tiled from a sample photograph."""
    sharp = data.astronaut() if "rgb" in layout else data.camera()
    soft = uniform_filter(sharp, 7, axes=(0, 1))
    halves = np.hstack([sharp[:, :256], soft[:, 256:]]), np.hstack([soft[:, :256], sharp[:, 256:]])
    rows, columns = np.arange(height) % 512, np.arange(width) % 512
    images = [image[rows].take(columns, axis=1) for image in (*halves, sharp)]
    if "uint16" in layout:
        images = [image * np.uint16(257) for image in images]
    if "float32" in layout:
        images = [image / np.float32(255) for image in images]
    return [image[::-1, ::-1] for image in images] if "strided" in layout else images


def ssim_twice(a, b, fused):
    for source in a, b:
        structural_similarity(
            source, fused, data_range=255, gaussian_weights=True, use_sample_covariance=False
        )


def lazily(function, *layout):
    """Build the images at the first call, which is not timed, so that cases left out cost nothing."""
    images = []

    def call():
        images[:] = images or scene(*layout)
        function(*images)

    return call


def score(names, a, b, fused):
    metrics.evaluate([a, b], fused, names, data_range=65535 if a.dtype == np.uint16 else None)


def cases():
    for size, shape, layout in [
        ("64²", (64, 64), "grey uint8"),
        ("520²", (520, 520), "grey uint8"),
        ("520²", (520, 520), "rgb uint8"),
        ("521×523", (521, 523), "grey uint8"),  # Primes are the worst case of the FFT in q_cb.
        ("1080p", (1080, 1920), "rgb float32"),
        ("1080p", (1080, 1920), "grey uint16 strided"),
        ("12 MP", (3000, 4000), "grey uint8"),
        ("24 MP", (4000, 6000), "rgb uint8"),
    ]:
        ours, peer = lazily(partial(score, SIX), *shape, layout), lazily(ssim_twice, *shape, "grey")
        yield Case(f"six metrics {size} {layout}", ours, peer, "two grey SSIMs")
    yield Case("default metrics 520² rgb uint8", lazily(partial(score, None), 520, 520, "rgb"))
    for name in metrics.names():
        if metrics.describe(name).reads != "truth":
            yield Case(f"metric {name} 520² grey uint8", lazily(partial(score, name), 520, 520, "grey"))
