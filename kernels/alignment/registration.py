"""Motion between two small grey images that differ in blur and exposure.

Each 16×16 tile measures its own shift, by least squares that also fit a gain, an offset and a change of
blur. What is left unexplained says how far to trust it, so the tiles that look most alike decide, at
whichever level of a pyramid they do.
"""

import math

import numpy as np

from mfif.kernels.alignment.tiles import TILE, dot, eliminate
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import formula, intp, lean_kernel
from mfif.kernels.simd.vectors import LANES, Vector, load, splat, store

# A table of tiles has these columns: the centre in the first image and in the second, the inverse covariance
# of the latter, how it would move if bright parts grew with the change of blur, the level's pixel size, the
# correlation of the detail and its strength, a weight, and how much it counts where tiles disagree.
X, Y, U, V, WXX, WXY, WYY, GROW_X, GROW_Y, UNIT, LIKENESS, DETAIL, WEIGHT, PRIORITY, COLUMNS = range(15)
# The images that a tile's regression is made of, from the sum and the difference of its two views.
ONE, LEVEL, CURVATURE, SLOPE_X, SLOPE_Y, CHANGE, STEEPNESS = range(7)
CHANGE_X, CHANGE_Y, DETAIL_A, DETAIL_B, MOMENT_X, MOMENT_Y, TERMS = range(7, 14)
OFFSETS = np.arange(TILE, dtype=np.float32) - (TILE - 1) / 2

SAMPLES = 10.0
"""About how many independent values a tile of a smoothed image holds."""
MISFIT = 0.5
"""A tile has little weight if its residual looks like a shift of this many of its pixels."""
PRECISION = 0.015
"""No tile is trusted beyond this share of one of its pixels."""
NEARLY = 0.15
"""The pixels by which the sharpest tiles may be off, as glints are."""
OUTLIER = 6.0
"""The squared error, in standard deviations, at which a tile's weight has fallen to a quarter."""


def measure(a: Array, b: Array, corners: Array, unit: int) -> Array:
    """Return a table of where the tiles of `a`, whose (left, top) are `corners`, lie in `b`.

    X, Y, U and V are in the images' pixels, and other lengths in pixels that are `unit` times as small.
    """
    tiles = np.ones((len(corners), COLUMNS))
    terms, products = np.empty((TERMS, TILE * TILE), np.float32), np.empty((STEEPNESS + 1,) * 2)
    _measure(a, b, corners, unit, terms, products, tiles)
    return tiles


def fit(
    tiles: Array, design: Array, targets: Array, start: Array, prior: Array
) -> tuple[Array, Array, float]:
    """Solve ``design @ parameters = targets``, with shapes (T, 2, P) and (T, 2), robustly from `start`.

    `prior` holds the parameters' expected values and the inverse variances of those. Returns the parameters,
    their covariance, and how far the tiles scatter.
    """
    count = len(start)
    system = np.empty((count, 2 * count + 1))
    system[:, count] = start
    scatter = _fit(tiles, design, targets, prior, np.empty(count), system)
    return system[:, count], system[:, count + 1 :], scatter


@formula
def _stencil(image: Array, at: int, width: int) -> tuple[Vector, Vector, Vector, Vector]:
    centre = load(image, at, LANES)
    west, east = load(image, at - 1, LANES), load(image, at + 1, LANES)
    north, south = load(image, at - width, LANES), load(image, at + width, LANES)
    return centre, (east - west) * 0.5, (south - north) * 0.5, west + east + north + south - 4 * centre


@lean_kernel
def _measure(
    a: Array, b: Array, corners: Array, unit: int, terms: Array, products: Array, out: Array
) -> None:
    width = a.shape[1]
    for n in range(len(corners)):
        left, top = corners[n, 0], corners[n, 1]
        # Taking out a typical value keeps float32 sums accurate on a bright ground.
        level_a, level_b = a[top + TILE // 2, left + TILE // 2], b[top + TILE // 2, left + TILE // 2]
        for row in range(TILE):
            a0, ax, ay, a2 = _stencil(a, (top + row) * width + left, width)
            b0, bx, by, b2 = _stencil(b, (top + row) * width + left, width)
            a0, b0 = a0 - level_a, b0 - level_b
            sx, sy = ax + bx, ay + by
            steep = math.sqrt(sx * sx + sy * sy)
            mx, my = steep * load(OFFSETS, 0, LANES), steep * OFFSETS[row]
            values = splat(1), a0 + b0, a2 + b2, sx, sy, a0 - b0, steep, ax - bx, ay - by, a2, b2, mx, my
            for k in range(TERMS):
                store(terms, (k * TILE + row) * TILE, values[k], LANES)
        for i in range(STEEPNESS + 1):
            for j in range(i + 1):
                products[i, j] = products[j, i] = dot(terms, i, j)
        slopes = products[SLOPE_X, SLOPE_X] + products[SLOPE_Y, SLOPE_Y]
        # The damping keeps ramps and flat tiles, which show nothing, from dividing by rounding errors.
        damping = 2e-5 * slopes + 1e-10 * (level_a * level_a + level_b * level_b) + 1e-20
        for i in range(STEEPNESS + 1):
            products[i, i] += damping * (i != ONE)
        eliminate(products, intp(0), intp(SLOPE_X))
        xx, xy, yy = products[SLOPE_X, SLOPE_X], products[SLOPE_X, SLOPE_Y], products[SLOPE_Y, SLOPE_Y]
        eliminate(products, intp(SLOPE_X), intp(CHANGE))
        # Only the slopes that both tiles share respond to a shift. Noise and lost detail do not.
        changes = dot(terms, intp(CHANGE_X), intp(CHANGE_X)) + dot(terms, intp(CHANGE_Y), intp(CHANGE_Y))
        shared = max(1 - (changes + damping) / (slopes + damping), 0.01)
        trust = shared * shared / 4 / max(products[CHANGE, CHANGE], damping)
        step = 2 / max(shared, 0.6)
        dx, dy = step * products[SLOPE_X, CHANGE], step * products[SLOPE_Y, CHANGE]
        blur = 4 * products[CURVATURE, CHANGE] * unit * unit
        growth = blur / math.sqrt(abs(blur) + 1)
        first, second = intp(DETAIL_A), intp(DETAIL_B)
        detail = math.sqrt(dot(terms, first, first) * dot(terms, second, second))

        # The shift belongs where the slopes are.
        x = left + (TILE - 1) / 2 + dot(terms, intp(MOMENT_X), intp(STEEPNESS)) / (slopes + damping)
        y = top + (TILE - 1) / 2 + dot(terms, intp(MOMENT_Y), intp(STEEPNESS)) / (slopes + damping)
        out[n, X], out[n, Y], out[n, U], out[n, V], out[n, UNIT] = x, y, x + dx, y + dy, unit
        scale = SAMPLES * trust / (unit * unit)
        out[n, WXX], out[n, WXY], out[n, WYY] = scale * xx, scale * xy, scale * yy
        out[n, GROW_X] = growth * products[SLOPE_X, STEEPNESS]
        out[n, GROW_Y] = growth * products[SLOPE_Y, STEEPNESS]
        out[n, LIKENESS], out[n, DETAIL] = dot(terms, first, second) / (detail + damping), math.sqrt(detail)
        fit = MISFIT * MISFIT * trust * (xx + yy - 2 * damping)
        out[n, WEIGHT] = fit * fit / (1 + fit * fit)


@lean_kernel
def _fit(tiles: Array, design: Array, targets: Array, prior: Array, values: Array, system: Array) -> float:
    count, scatter = len(values), 1e6
    # Trust in the tiles starts out equal and tightens as they come to agree, which avoids false optima.
    for step in range(6):
        for i in range(count):
            values[i] = system[i, count]
            for j in range(count):
                system[i, j], system[i, j + count + 1] = prior[1, i] * (i == j), i == j
            system[i, count] = prior[1, i] * prior[0, i]
        errors, total = 0.0, 1e-30
        for n in range(len(tiles)):
            u, v = targets[n, 0], targets[n, 1]
            ex, ey = u, v
            for i in range(count):
                ex -= design[n, 0, i] * values[i]
                ey -= design[n, 1, i] * values[i]
            xx, xy, yy, area = tiles[n, WXX], tiles[n, WXY], tiles[n, WYY], tiles[n, UNIT] * tiles[n, UNIT]
            doubt, determinant = min(scatter + PRECISION * PRECISION * area, area), xx * yy - xy * xy
            scale = 1 / (1 + doubt * (xx + yy + doubt * determinant))
            xx, xy, yy = (xx + doubt * determinant) * scale, xy * scale, (yy + doubt * determinant) * scale
            error = xx * ex * ex + 2 * xy * ex * ey + yy * ey * ey
            weight = tiles[n, WEIGHT] / ((1 + error / OUTLIER) * (1 + error / OUTLIER))
            # The sharpest tiles choose the motion. All that nearly agree with it then make it exact.
            weight *= tiles[n, PRIORITY] if step < 3 else 1.0
            errors += weight * error
            total += weight * (xx + yy)
            for i in range(count):
                p = weight * (xx * design[n, 0, i] + xy * design[n, 1, i])
                q = weight * (xy * design[n, 0, i] + yy * design[n, 1, i])
                for j in range(count):
                    system[i, j] += p * design[n, 0, j] + q * design[n, 1, j]
                system[i, count] += p * u + q * v
        eliminate(system, intp(0), count)
        scatter = errors / total + (step == 2) * NEARLY * NEARLY
    return math.sqrt(scatter)
