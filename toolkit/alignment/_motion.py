"""The shift, rotation and scale between two frames, from pyramids of their reduced luminance."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mfif.alignment._geometry import (
    centre_of,
    laplacian,
    parameters,
    plausible,
    rescaled,
    similarity,
    warp_plane,
)
from mfif.kernels.alignment import registration
from mfif.kernels.alignment.registration import DETAIL, LIKENESS, WEIGHT, X, Y
from mfif.kernels.runtime.jit import Array

SMALLEST = 24
"""The least height and width of a level."""
ALIKE, FAIR, CLOSE = 0.4, 0.55, 0.75
"""Correlations of detail. Unrelated scenes stay below the first, and after a search below the last."""
TURNS = [scale * np.exp(0.1j * step) for scale in (0.82, 0.91, 1, 1.1, 1.22) for step in range(-3, 4)]
"""The scales and angles that the widest search tries, as complex factors."""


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
    """Return smoothed halvings of an image, scaled to a mean magnitude of 1."""
    levels = [registration.smooth(luminance, 1)]
    levels[0] /= max(np.abs(levels[0]).mean(), np.float32(1e-30))
    while min(levels[-1].shape) >= 2 * SMALLEST:
        levels.append(registration.smooth(levels[-1], 2))
    return levels


def register(first: list[Array], second: list[Array], guess: Array) -> Motion | None:
    """Return the motion between two pyramids, or None if they are not alike under any that is tried."""
    best = refine(first, second, guess)
    if best is not None and best.likeness >= CLOSE:
        return best
    for turns in [1], TURNS:
        if (start := _search(first, second, turns)) is None:
            continue
        other = refine(first, second, start)
        if other is not None and other.likeness >= CLOSE:
            return other
    return best


def refine(first: list[Array], second: list[Array], guess: Array) -> Motion | None:
    """Improve a guess from the coarsest level to the finest. Each level's tiles stay in the fit."""
    centre = centre_of(first[0])
    radius = math.hypot(*centre)
    matrix, values = guess, np.append(parameters(guess, centre), 0)
    # What the images leave open, such as the angle of a disc, stays near the guess.
    prior = np.array([values, np.array([0.05, 0.02, 0.1 * radius, 0.1 * radius, 0.03]) ** -2])
    kept = np.empty((0, registration.COLUMNS))
    likenesses: list[tuple[float, float]] = []
    for level in reversed(range(len(first))):
        unit, a = 2**level, first[level]
        spacing = min(max(min(a.shape) // 12, 4), registration.TILE)
        for _ in range(6 if level else 4):
            tiles = _measure(a, second[level], matrix, unit, spacing)
            table = np.concatenate([kept, tiles])
            solution, scatter = registration.fit(table, values, centre, prior)
            step, values = solution[:, 0] - values, solution[:, 0].copy()
            matrix = similarity(values[:4], centre)
            if not plausible(matrix):
                return None
            if math.hypot(*step[:2]) * radius + math.hypot(*step[2:4]) < (0.1 if level else 0.03) * unit:
                break
        kept = table
        # Noise halves from level to level. Detail that falls faster is the moiré of a finer pattern.
        strength = unit * tiles[:, DETAIL].sum() / max(len(tiles), 1)
        likenesses = [pair for pair in likenesses if pair[1] > strength / 2]
        likenesses.append((_likeness(tiles, spacing), strength))
    likeness = max(likenesses)[0]
    if likeness < ALIKE:
        return None
    matrix, covariance, feigned = _discount_growth(solution, centre)
    return Motion(matrix, covariance, feigned, likeness, scatter, _spread(kept, centre))


def _discount_growth(solution: Array, centre: Array) -> tuple[Array, Array, Array]:
    """Return a fit's matrix, its covariance, and the error that the growth of bright parts may leave.

    Where outlines face all ways, that growth is well measured. Around one plain shape it looks just like
    scale: then it is taken back out, and what it could feign stays in doubt.
    """
    values, covariance = solution[:, 0], solution[:, 1:]
    effect = covariance[:4, 4] / covariance[4, 4]
    confusion = 1 - 1 / (covariance[4, 4] * np.linalg.inv(covariance)[4, 4])
    matrix = similarity(values[:4] - min(2 * confusion, 1) ** 2 * values[4] * effect, centre)
    return matrix, covariance[:4, :4], (0.1 + 0.9 * confusion) * effect


def reverses(first: list[Array], second: list[Array], guess: Array) -> bool:
    """Tell whether a pattern lies where `guess` expects it, but in places with its contrast reversed.

    Defocus does that to gratings and checks, which then seem to have moved by half a period.
    """
    for level, (a, b) in enumerate(zip(first[:2], second, strict=False)):
        tiles = _measure(a, b, guess, 2**level, registration.TILE)
        likeness = tiles[:, LIKENESS] * tiles[:, DETAIL] / (tiles[:, DETAIL].sum() + 1e-30)
        if np.abs(likeness).sum() > max(0.7, likeness.sum() + 0.2):
            return True
    return False


def _measure(a: Array, b: Array, matrix: Array, unit: int, spacing: int) -> Array:
    local = rescaled(matrix, 1 / unit)
    return registration.measure(a, warp_plane(b, local), local, unit, spacing)


def _likeness(tiles: Array, spacing: int) -> float:
    """Return the tiles' mean correlation, less what fitting so few of them could reach by chance.

    Weighing tiles by their detail passes over empty ground, and weighing them alike passes over glints.
    """
    weights = np.array([tiles[:, DETAIL] + 1e-30, np.ones(len(tiles))])
    weights /= weights.sum(axis=1, keepdims=True)
    counts = (spacing / registration.TILE) ** 2 / (np.vecdot(weights, weights) + 1e-30)
    return float(np.max(weights @ tiles[:, LIKENESS] - 0.25 / np.sqrt(counts + 0.5)))


def _spread(tiles: Array, centre: Array) -> Array:
    weights = tiles[:, WEIGHT] / (tiles[:, WEIGHT].sum() + 1e-30)
    points = tiles[:, [X, Y]] - centre
    (x, y), square = weights @ points, (weights @ points**2).sum()
    return np.array([[square, 0, x, y], [0, square, -y, x], [x, -y, 1, 0], [y, x, 0, 1]])


def _search(first: list[Array], second: list[Array], turns: Iterable[complex]) -> Array | None:
    """Return the similarity that correlates best, among all shifts and these `turns`, if one stands out."""
    level = max(len(first) - 2, 0)
    a, b = first[level], second[level]
    size = 3 * a.shape[0] // 2, 3 * a.shape[1] // 2

    def spectrum(image: Array) -> Array:
        detail = laplacian(image)
        detail = np.sign(detail) * np.sqrt(np.abs(detail))  # Glints must not outvote the rest.
        return np.fft.rfft2(detail / (np.linalg.norm(detail) + 1e-20), size)

    wanted = spectrum(a).conj()
    matrices = [similarity(np.array([turn.real, turn.imag, 0, 0]), centre_of(a)) for turn in turns]
    found = ((np.fft.irfft2(wanted * spectrum(warp_plane(b, matrix)), size), matrix) for matrix in matrices)
    scores, matrix = max(found, key=lambda pair: pair[0].max())
    peak = np.array(np.unravel_index(scores.argmax(), size))
    # A grid or a grating matches itself at every period, and best where sharp parts meet sharp ones.
    rivals = np.roll(scores, 2 - peak, (0, 1))
    rivals[:5, :5] = 0
    if rivals.max() > 0.75 * scores.max():
        return None
    matrix[:2, 2] += matrix[:2, :2] @ np.where(2 * peak > size, peak - size, peak)[::-1]
    return rescaled(matrix, 2**level)
