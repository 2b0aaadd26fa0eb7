"""Estimating the motion between two frames, from pyramids of their reduced luminance.

An estimate is only a proposal. Whether it is used is decided in `_verify`.
"""

import functools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mfif.alignment._geometry import Motion, Size, laplacian, nodes, plausible, warp_image
from mfif.kernels.alignment import registration
from mfif.kernels.alignment.registration import DETAIL, GROW_X, LIKENESS, PRIORITY, WEIGHT, WXX, U, X, Y
from mfif.kernels.alignment.tiles import TILE
from mfif.kernels.runtime.arrays import Array

MARGIN = 2
"""Pixels at the rim that smoothing made from repeated values."""
ALIKE, CLOSE = 0.4, 0.75
"""Correlations of detail. Unrelated scenes stay below the first, and after a search below the second."""
TURNS = [scale * np.exp(0.1j * step) for scale in (0.82, 0.91, 1, 1.1, 1.22) for step in range(-3, 4)]
"""The scales and angles that the widest search tries, as complex factors."""
SPREADS = np.array([0.05, 0.02, 0.1, 0.1, 0.03, 0.01, 0.01, 0.02, 0.02])
"""How far each parameter may be expected to lie from its guess, with lengths in half diagonals."""
SIMILARITY, HOMOGRAPHY, GROWTH = 5, 9, 4
"""How many parameters the two models have, and which one says how much bright parts grow with their blur."""
PRECISE = 100
"""For a local warp, no tile counts for more than this inverse variance: a tenth of a pixel's precision."""
FLOW_CELLS = 8
"""A local warp has this many cells along the frame's shorter side."""


class Estimate(NamedTuple):
    """A measured motion. Lengths are in pixels of the pyramids' finest level."""

    motion: Motion
    likeness: float
    """The correlation of the registered images' detail, at the level where it is highest."""
    scatter: float
    """How far the parts that agree with the motion lie from it."""
    stray: float
    """How far all sharp parts do."""


def register(first: list[Array], second: list[Array], guess: Motion) -> Estimate | None:
    """Return the similarity between two pyramids, or None if they are not alike under any that is tried."""
    # Coarse levels see mostly the background, so they are consulted only if the fine ones find no match.
    best = refine(first[:2], second, guess)
    if len(first) > 2 and (best is None or best.likeness < CLOSE):
        found = [estimate for estimate in (best, refine(first, second, guess)) if estimate]
        best = max(found, key=lambda estimate: estimate.likeness, default=None)
    if best is not None and best.likeness >= CLOSE:
        return best
    for turns in [1], TURNS:
        start = _search(first, second, turns)
        if start is not None and (other := refine(first, second, start)) and other.likeness >= CLOSE:
            return other
    return best


def refine(
    first: list[Array], second: list[Array], guess: Motion, count: int = SIMILARITY
) -> Estimate | None:
    """Improve a guess from the coarsest level to the finest. Each level's tiles stay in the fit."""
    radius = math.hypot(*guess.size) / 2
    motion, values = Motion(guess.size, guess.matrix), _parameters(guess)[:count]
    # What the images leave open, such as the angle of a disc, stays near the guess.
    prior = np.array(
        [values, (SPREADS * [1, 1, radius, radius, 1, 1, 1, 1 / radius, 1 / radius])[:count] ** -2]
    )
    kept = np.empty((0, registration.COLUMNS))
    likenesses: list[tuple[float, float]] = []
    for level in reversed(range(len(first))):
        for _ in range(6 if level else 4):
            tiles = measure(first, second, motion, level)
            table = np.concatenate([kept, tiles])
            values, covariance, scatter = registration.fit(
                table, *_design(table, guess.size, count), values, prior
            )
            before, motion = motion, _motion(values, guess.size)
            if not plausible(motion.matrix):
                return None
            if motion.distance(before) < (0.35 if level else 0.1) * 2**level:
                break
        kept = table
        # Noise halves from level to level. Detail that falls faster is the moiré of a finer pattern.
        strength = 2**level * tiles[:, DETAIL].sum() / max(len(tiles), 1)
        likenesses = [pair for pair in likenesses if pair[1] > strength / 2]
        likenesses.append((_likeness(tiles, _spacing(first[level].shape)), strength))
    likeness = max(likenesses)[0]
    return (
        Estimate(
            _motion(_without_growth(values, covariance), guess.size), likeness, scatter, _stray(tiles, motion)
        )
        if likeness > ALIKE
        else None
    )


def _stray(tiles: Array, motion: Motion) -> float:
    dx, dy = (tiles[:, U : U + 2] - motion(tiles[:, X], tiles[:, Y])).T
    xx, xy, yy = tiles[:, WXX : WXX + 3].T
    weights = tiles[:, WEIGHT] * tiles[:, PRIORITY] / ((PRECISE + xx + yy) * (1 + dx**2 + dy**2))
    return math.sqrt(
        abs(weights @ (xx * dx**2 + 2 * xy * dx * dy + yy * dy**2)) / (weights @ (xx + yy) + 1e-30)
    )


def with_local_warp(first: list[Array], second: list[Array], start: Motion) -> Motion:
    """Return `start` with a smooth flow that follows what the tiles have left over."""
    shape = [round(FLOW_CELLS * side / min(start.size)) + 1 for side in start.size]
    x, y = nodes(start.size, tuple(shape))
    flow, cell = np.zeros((*shape, 2)), min(start.size) / FLOW_CELLS
    for level in [level for level in (1, 0, 0) if level < len(first)]:
        motion = start._replace(flow=flow)
        tiles = measure(first, second, motion if flow.any() else start, level)
        dx, dy = (tiles[:, U : U + 2] - motion(tiles[:, X], tiles[:, Y])).T / 2**level
        xx, xy, yy = tiles[:, WXX : WXX + 3].T * 4**level
        weight = tiles[:, WEIGHT] * tiles[:, PRIORITY] / ((PRECISE + xx + yy) * (1 + dx**2 + dy**2))
        terms = np.array([xx, xy, yy, xx * dx + xy * dy, xy * dx + yy * dy]) * weight
        # The wide kernel carries the flow into bare parts.
        along, down = ((x.T - tiles[:, X]) / cell) ** 2, ((y - tiles[:, Y]) / cell) ** 2
        narrow, wide = (
            share * (terms[:, None] * np.exp(-down / spread)) @ np.exp(-along / spread).T
            for share, spread in ((1, 0.7), (0.01, 8))
        )
        xx, xy, yy, bx, by = narrow + wide
        xx, yy = xx + 0.01, yy + 0.01
        flow = (
            flow
            + np.dstack([yy * bx - xy * by, xx * by - xy * bx]) * (2**level / (xx * yy - xy**2))[..., None]
        )
    return start._replace(flow=flow)


def measure(first: list[Array], second: list[Array], motion: Motion, level: int = 0) -> Array:
    """Return the table of one level's tiles, with all lengths in pixels of the finest."""
    unit, a = 2**level, first[level]
    local = motion.scaled(1 / unit, a.shape) if level else motion
    corners = tile_corners(a.shape, _spacing(a.shape))
    tiles = registration.measure(a, warp_image(second[level], local), corners[inside(corners, local)], unit)
    tiles[:, U : U + 2] = local(tiles[:, U], tiles[:, U + 1])
    tiles[:, : U + 2] *= unit
    if len(tiles):
        sharp = np.sort(tiles[:, DETAIL])[-1 - len(tiles) // 20]
        tiles[:, PRIORITY] = np.minimum(tiles[:, DETAIL] / (sharp + 1e-30), 1) ** 2
    return tiles


@functools.lru_cache(32)
def tile_corners(size: Size, spacing: int) -> Array:
    """Return the (left, top) of tiles that cover an image, at most `spacing` apart."""
    free = (side - TILE - 2 * MARGIN for side in size)
    rows, columns = (MARGIN + np.linspace(0, room, -(-room // spacing) + 1).astype(np.intp) for room in free)
    return np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2)


def inside(corners: Array, motion: Motion) -> Array:
    """Tell which tiles `motion` keeps within the image."""
    u, v = motion._replace(flow=None)(*(corners.T + (TILE - 1) / 2)).T
    reach = (abs(motion.matrix[0, 0]) + abs(motion.matrix[0, 1])) * TILE / 2
    return (np.minimum(u, v) >= reach) & (u <= motion.size[1] - 1 - reach) & (v <= motion.size[0] - 1 - reach)


def _spacing(size: Size) -> int:
    return min(max(min(size) // 12, 4), TILE)


def _centring(size: Size, sign: int) -> Array:
    return np.array([[1, 0, sign * (size[1] - 1) / 2], [0, 1, sign * (size[0] - 1) / 2], [0, 0, 1]])


def _parameters(motion: Motion) -> Array:
    """Return a similarity's four parameters about the centre, the growth, and a homography's other four."""
    matrix = _centring(motion.size, -1) @ motion.matrix @ _centring(motion.size, 1)
    (xx, xy, c), (yx, yy, d), (g, h, _) = (matrix / matrix[2, 2]).tolist()
    return np.array([(xx + yy) / 2, (yx - xy) / 2, c, d, 0, (xx - yy) / 2, (xy + yx) / 2, g, h])


def _motion(values: Array, size: Size) -> Motion:
    a, b, c, d, _, e, f, g, h = (*values.tolist(), 0, 0, 0, 0)[:HOMOGRAPHY]
    matrix = _centring(size, 1) @ [[a + e, f - b, c], [f + b, a - e, d], [g, h, 1]] @ _centring(size, -1)
    return Motion(size, matrix / matrix[2, 2])


def _design(tiles: Array, size: Size, count: int) -> tuple[Array, Array]:
    """Return how each parameter moves each tile, and where the tiles are seen, about the centre."""
    x, y, u, v = (tiles[:, :4] - [(size[1] - 1) / 2, (size[0] - 1) / 2] * 2).T
    one, zero = np.ones(len(x)), np.zeros(len(x))
    along, down = [x, -y, one, zero, tiles[:, GROW_X]], [y, x, zero, one, tiles[:, GROW_X + 1]]
    if count == HOMOGRAPHY:
        along, down = [*along, x, y, -u * x, -u * y], [*down, -y, x, -v * x, -v * y]
    return np.array([along, down]).transpose(2, 0, 1).copy(), np.array([u, v]).T.copy()


def _without_growth(values: Array, covariance: Array) -> Array:
    """Take back what the growth of bright parts was credited with, as far as it looks like motion.

    Where outlines face all ways, that growth is well measured. Around one plain shape it looks like scale.
    """
    effect = covariance[:, GROWTH] / covariance[GROWTH, GROWTH]
    confusion = 1 - 1 / (covariance[GROWTH, GROWTH] * np.linalg.inv(covariance)[GROWTH, GROWTH])
    return values - min(2 * confusion, 1) ** 2 * values[GROWTH] * effect


def _likeness(tiles: Array, spacing: int) -> float:
    """Return the tiles' mean correlation, less what fitting so few of them could reach by chance.

    Weighing tiles by their detail passes over empty ground, and weighing them alike passes over glints.
    """
    weights = np.array([tiles[:, DETAIL] + 1e-30, np.ones(len(tiles))])
    weights /= weights.sum(axis=1, keepdims=True)
    counts = (spacing / TILE) ** 2 / (np.vecdot(weights, weights) + 1e-30)
    return float(np.max(weights @ tiles[:, LIKENESS] - 0.25 / np.sqrt(counts + 0.5)))


def _search(first: list[Array], second: list[Array], turns: Iterable[complex]) -> Motion | None:
    """Return the similarity that correlates best, among all shifts and these `turns`, if one stands out."""
    level = max(len(first) - 2, 0)
    a, b = first[level], second[level]
    size = 3 * a.shape[0] // 2, 3 * a.shape[1] // 2

    def spectrum(image: Array) -> Array:
        detail = laplacian(image)
        detail = np.sign(detail) * np.sqrt(np.abs(detail))  # Glints must not outvote the rest.
        return np.fft.rfft2(detail / (np.linalg.norm(detail) + 1e-20), size)

    wanted = spectrum(a).conj()
    motions = [_motion(np.array([turn.real, turn.imag, 0, 0, 0]), a.shape) for turn in turns]
    found = ((np.fft.irfft2(wanted * spectrum(warp_image(b, motion)), size), motion) for motion in motions)
    scores, motion = max(found, key=lambda pair: pair[0].max())
    peak = np.array(np.unravel_index(scores.argmax(), size))
    # A grid or a grating matches itself at every period, and best where sharp parts meet sharp ones.
    rivals = np.roll(scores, 2 - peak, (0, 1))
    rivals[:5, :5] = 0
    if rivals.max() > 0.75 * scores.max():
        return None
    motion.matrix[:2, 2] += motion.matrix[:2, :2] @ np.where(2 * peak > size, peak - size, peak)[::-1]
    return motion.scaled(2**level, first[0].shape)
