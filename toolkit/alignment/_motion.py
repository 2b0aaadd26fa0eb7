"""The shift, rotation and scale between two frames, from pyramids of their reduced luminance."""

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mfif.kernels import registration
from mfif.kernels.backend import CPU
from mfif.kernels.jit import Array
from mfif.kernels.registration import DETAIL, LIKENESS, WEIGHT, X, Y
from mfif.kernels.resample import EXACT, warp

SMALLEST = 24
"""The least height and width of a level."""
ALIKE, FAIR, CLOSE = 0.4, 0.6, 0.8
"""Correlations of detail. Unrelated scenes stay below the first. The others call off ever wider searches."""
GROWTH = 0.1
"""How far a bright outline may seem to spread, as a share of the blur that it gains."""
PLAIN_TONE = np.array([[1], [0], [np.inf]], np.float32)


class Motion(NamedTuple):
    """A measured similarity. Lengths are in pixels of the pyramids' finest level."""

    matrix: Array
    """3×3: takes (x, y, 1) in the first image to the second."""
    covariance: Array
    """4×4, of the matrix's `parameters`."""
    feigned: Array
    """The parameters that bright parts would feign by growing with the blur."""
    likeness: float
    """The correlation of the registered images' detail, at the level where it is highest."""
    scatter: float
    """How far parts of the image stray from the common motion."""
    spread: Array
    """4×4: gives the mean squared motion of the deciding parts as a quadratic form of the parameters."""


def pyramid(luminance: Array) -> list[Array]:
    """Return smoothed halvings of an image, scaled to a mean magnitude of 1. A tiny image has none."""
    if min(luminance.shape) < SMALLEST:
        return []
    levels = [registration.smooth(luminance, 1)]
    levels[0] /= max(np.abs(levels[0]).mean(), np.float32(1e-30))
    while min(levels[-1].shape) >= 2 * SMALLEST:
        levels.append(registration.smooth(levels[-1], 2))
    return levels


def centre_of(image: Array) -> Array:
    """Return the (x, y) of an image's centre."""
    return (np.array(image.shape[1::-1]) - 1) / 2


def parameters(matrix: Array, centre: Array) -> Array:
    """Return s·cos θ and s·sin θ for a similarity's scale s and angle θ, and how it shifts `centre`."""
    return np.array([*matrix[:2, 0], *(matrix[:2, :2] @ centre + matrix[:2, 2] - centre)])


def similarity(values: Array, centre: Array) -> Array:
    """Return the matrix that has these `parameters`."""
    (a, b, c, d), (x, y) = values, centre
    return np.array([[a, -b, c + x - a * x + b * y], [b, a, d + y - b * x - a * y], [0, 0, 1]])


def rescaled(matrix: Array, factor: float, origin: float = 0) -> Array:
    """Return a transform for coordinates that are `factor` times as large, plus `origin`."""
    result = matrix.copy()
    result[:2, 2] = factor * matrix[:2, 2] + origin * (1 - matrix[:2, :2].sum(axis=1))
    return result


def plausible(matrix: Array) -> bool:
    """Tell whether a similarity stays within a factor of two in scale and 45° in angle."""
    return bool(abs(matrix[1, 0]) < matrix[0, 0] and 0.5 < math.hypot(*matrix[:2, 0]) < 2)


def warp_plane(plane: Array, matrix: Array) -> Array:
    """Return an (H, W) float32 image sampled at ``matrix @ (x, y, 1)``."""
    return warp(CPU, plane[..., None], matrix, PLAIN_TONE, plane[..., None], EXACT)[..., 0]


def register(first: list[Array], second: list[Array], guess: Array) -> Motion | None:
    """Return the motion between two pyramids, or None if they are not alike under any that is tried."""
    best = refine(first, second, guess)
    for enough, search in (CLOSE, _best_shift), (FAIR, _best_similarity):
        if best is not None and best.likeness >= enough:
            break
        other = refine(first, second, search(first, second))
        if other is not None and (best is None or other.likeness > best.likeness + 0.05):
            best = other
    return best


def refine(first: list[Array], second: list[Array], guess: Array) -> Motion | None:
    """Improve a guess from the coarsest level to the finest. Each level's tiles stay in the fit."""
    centre = centre_of(first[0])
    radius = math.hypot(*centre)
    matrix, values = guess, np.append(parameters(guess, centre), 0)
    # What the images leave open, such as the angle of a disc, stays near the guess.
    prior = np.array([values, np.array([0.05, 0.02, 0.1 * radius, 0.1 * radius, 0.03]) ** -2])
    kept = np.empty((0, registration.COLUMNS))
    likeness = 0.0
    for level in reversed(range(len(first))):
        unit, a = 2**level, first[level]
        spacing = min(max(min(a.shape) // 8, 4), registration.TILE)
        for _ in range(6 if level else 4):
            local = rescaled(matrix, 1 / unit)
            tiles = registration.measure(a, warp_plane(second[level], local), local, unit, spacing)
            table = np.concatenate([kept, tiles])
            solution, scatter = registration.fit(table, values, centre, prior)
            step, values = solution[:, 0] - values, solution[:, 0].copy()
            matrix = similarity(values[:4], centre)
            if not plausible(matrix):
                return None
            if math.hypot(*step[:2]) * radius + math.hypot(*step[2:4]) < (0.1 if level else 0.03) * unit:
                break
        kept = table
        likeness = max(likeness, _likeness(tiles, spacing))
    if likeness < ALIKE:
        return None
    # Bright parts do not grow alike everywhere, so what their growth could feign stays in doubt.
    feigned = GROWTH * solution[:4, 5] / solution[4, 5]
    return Motion(matrix, solution[:4, 1:5], feigned, likeness, scatter, _spread(kept, centre))


def _likeness(tiles: Array, spacing: int) -> float:
    """Return the tiles' mean correlation, less what fitting so few of them could reach by chance."""
    detail = tiles[:, DETAIL]
    total = detail.sum()
    if not total:
        return 0.0
    count = total**2 / (detail @ detail) * (spacing / registration.TILE) ** 2
    return float(tiles[:, LIKENESS] @ detail / total - 0.25 / math.sqrt(count + 0.5))


def _spread(tiles: Array, centre: Array) -> Array:
    weights = tiles[:, WEIGHT] / (tiles[:, WEIGHT].sum() + 1e-30)
    points = tiles[:, [X, Y]] - centre
    (x, y), square = weights @ points, (weights @ points**2).sum()
    return np.array([[square, 0, x, y], [0, square, -y, x], [x, -y, 1, 0], [y, x, 0, 1]])


def laplacian(image: Array) -> Array:
    """Return the Laplacian inside an image's rim."""
    return image[1:-1, :-2] + image[1:-1, 2:] + image[:-2, 1:-1] + image[2:, 1:-1] - 4 * image[1:-1, 1:-1]


def _best_similarity(first: list[Array], second: list[Array]) -> Array:
    turns = itertools.product((0.82, 0.91, 1, 1.1, 1.22), np.radians(range(-18, 19, 6)))
    return _best_shift(first, second, (scale * np.exp(1j * angle) for scale, angle in turns))


def _best_shift(first: list[Array], second: list[Array], turns: Iterable[complex] = (1,)) -> Array:
    """Return the similarity that correlates best, among all shifts of these scales and angles."""
    level = max(len(first) - 2, 0)
    a, b = first[level], second[level]
    size = 3 * a.shape[0] // 2, 3 * a.shape[1] // 2

    def spectrum(image: Array) -> Array:
        detail = laplacian(image)
        detail = np.sign(detail) * np.sqrt(np.abs(detail))  # Glints must not outvote the rest.
        return np.fft.rfft2(detail / (np.linalg.norm(detail) + 1e-20), size)

    wanted = spectrum(a).conj()
    found = []
    for turn in turns:
        matrix = similarity(np.array([turn.real, turn.imag, 0, 0]), centre_of(a))
        scores = np.fft.irfft2(wanted * spectrum(warp_plane(b, matrix)), size)
        peak = np.array(np.unravel_index(scores.argmax(), size))
        matrix[:2, 2] += matrix[:2, :2] @ np.where(2 * peak > size, peak - size, peak)[::-1]
        found.append((scores.max(), matrix))
    return rescaled(max(found, key=lambda pair: pair[0])[1], 2**level)
