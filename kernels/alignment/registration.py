"""Motion between two small grey images that differ in blur and exposure.

Each 16×16 tile measures its own shift, by least squares that also fit a gain, an offset and a change of
blur. What is left unexplained says how far to trust it, so the tiles that look most alike decide, at
whichever level of a pyramid they do.
"""

import math

import numpy as np

from mfif.kernels.runtime.jit import Array, formula, kernel
from mfif.kernels.simd.vectors import LANES, Vector, load, splat, store

TILE = LANES
MARGIN = 2
"""Pixels at the rim that smoothing made from repeated values."""

# A table of tiles has these columns, with lengths in pixels of the finest level: the centre in the first
# image and in the second, the inverse covariance of the latter, how it would move if bright parts grew with
# the change of blur, the level's pixel size, the correlation of the detail and its strength, and a weight.
X, Y, U, V, WXX, WXY, WYY, GROW_X, GROW_Y, UNIT, LIKENESS, DETAIL, WEIGHT, COLUMNS = range(14)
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
OUTLIER = 6.0
"""The squared error, in standard deviations, at which a tile's weight has fallen to a quarter."""


@kernel
def smooth(image: Array, stride: int) -> Array:
    """Return every `stride`-th pixel of a grey image, blurred by a binomial filter of unit variance."""
    height, width = -(-image.shape[0] // stride), -(-image.shape[1] // stride)
    length = image.shape[1]
    out = np.empty((height, width), np.float32)
    full = np.empty(length, np.float32)
    line = np.zeros(width + 4 + LANES, np.float32)
    for y in range(height):
        for x in range(0, length, LANES):
            total = splat(0)
            for k, weight in enumerate((1, 4, 6, 4, 1)):
                row = min(max(y + k - 2, 0), height - 1) * stride
                total += load(image, row * length + x, length - x) * weight
            store(full, x, total, length - x)
        for x in range(width + 4):
            line[x] = full[np.uintp(min(max(x - 2, 0), width - 1) * stride)]
        for x in range(0, width, LANES):
            total = splat(0)
            for k, weight in enumerate((1, 4, 6, 4, 1)):
                total += load(line, x + k, LANES) * (weight / 256)
            store(out, y * width + x, total, width - x)
    return out


@kernel
def _eliminate(matrix: Array, start: int, stop: int) -> None:
    """Run Gauss-Jordan elimination on columns ``start:stop`` of a table of products.

    The first rows then hold regression coefficients, and the rest the products of what is left over.
    """
    for k in range(start, stop):
        pivot = 1 / max(matrix[k, k], 1e-30)
        for j in range(k, matrix.shape[1]):
            matrix[k, j] *= pivot
        for i in range(matrix.shape[0]):
            factor = matrix[i, k] * (i != k)
            for j in range(k, matrix.shape[1]):
                matrix[i, j] -= factor * matrix[k, j]


@kernel
def _dot(terms: Array, i: int, j: int) -> np.float32:
    total = np.float32(0)
    for k in range(TILE * TILE):
        total += terms[i, k] * terms[j, k]
    return total


@formula
def _stencil(image: Array, at: int, width: int) -> tuple[Vector, Vector, Vector, Vector]:
    centre = load(image, at, LANES)
    west, east = load(image, at - 1, LANES), load(image, at + 1, LANES)
    north, south = load(image, at - width, LANES), load(image, at + width, LANES)
    return centre, (east - west) * 0.5, (south - north) * 0.5, west + east + north + south - 4 * centre


@kernel
def measure(a: Array, b: Array, matrix: Array, unit: int, spacing: int) -> Array:
    """Return a table of where tiles of `a` lie in the image that `matrix` warped into `b`."""
    height, width = a.shape
    free_x, free_y = width - TILE - 2 * MARGIN, height - TILE - 2 * MARGIN
    across, down = -(-free_x // spacing) + 1, -(-free_y // spacing) + 1
    tiles = np.empty((across * down, COLUMNS), np.float64)
    terms = np.empty((TERMS, TILE * TILE), np.float32)
    products = np.empty((STEEPNESS + 1, STEEPNESS + 1), np.float64)
    found = 0
    for tile in range(across * down):
        left = MARGIN + tile % across * free_x // max(across - 1, 1)
        top = MARGIN + tile // across * free_y // max(down - 1, 1)
        x, y = left + (TILE - 1) / 2, top + (TILE - 1) / 2
        u = matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2]
        v = matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2]
        if min(u, v, width - 1 - u, height - 1 - v) < (abs(matrix[0, 0]) + abs(matrix[0, 1])) * TILE / 2:
            continue
        # Taking out a typical value keeps float32 sums accurate on a bright ground.
        level_a, level_b = a[int(y), int(x)], b[int(y), int(x)]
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
                products[i, j] = products[j, i] = _dot(terms, i, j)
        slopes = products[SLOPE_X, SLOPE_X] + products[SLOPE_Y, SLOPE_Y]
        # The ridge keeps ramps and flat tiles, which show nothing, from dividing by rounding errors.
        ridge = 2e-5 * slopes + 1e-10 * (level_a**2 + level_b**2) + 1e-20
        for i in range(STEEPNESS + 1):
            products[i, i] += ridge * (i != ONE)
        _eliminate(products, 0, SLOPE_X)
        xx, xy, yy = products[SLOPE_X, SLOPE_X], products[SLOPE_X, SLOPE_Y], products[SLOPE_Y, SLOPE_Y]
        _eliminate(products, SLOPE_X, CHANGE)
        # Only the slopes that both tiles share respond to a shift. Noise and lost detail do not.
        changes = _dot(terms, CHANGE_X, CHANGE_X) + _dot(terms, CHANGE_Y, CHANGE_Y)
        shared = max(1 - (changes + ridge) / (slopes + ridge), 0.01)
        trust = (shared / 2) ** 2 / max(products[CHANGE, CHANGE], ridge)
        step = 2 / max(shared, 0.6)
        dx, dy = step * products[SLOPE_X, CHANGE], step * products[SLOPE_Y, CHANGE]
        blur = 4 * products[CURVATURE, CHANGE] * unit**2
        growth = blur / math.sqrt(abs(blur) + 1)
        detail = math.sqrt(float(_dot(terms, DETAIL_A, DETAIL_A)) * float(_dot(terms, DETAIL_B, DETAIL_B)))

        out = tiles[found]
        # The shift belongs where the slopes are.
        x += _dot(terms, MOMENT_X, STEEPNESS) / (slopes + ridge)
        y += _dot(terms, MOMENT_Y, STEEPNESS) / (slopes + ridge)
        out[X], out[Y], out[UNIT] = x * unit, y * unit, unit
        out[U] = (matrix[0, 0] * (x + dx) + matrix[0, 1] * (y + dy) + matrix[0, 2]) * unit
        out[V] = (matrix[1, 0] * (x + dx) + matrix[1, 1] * (y + dy) + matrix[1, 2]) * unit
        scale = SAMPLES * trust / unit**2
        out[WXX], out[WXY], out[WYY] = scale * xx, scale * xy, scale * yy
        out[GROW_X], out[GROW_Y] = (
            growth * products[SLOPE_X, STEEPNESS],
            growth * products[SLOPE_Y, STEEPNESS],
        )
        out[LIKENESS], out[DETAIL] = _dot(terms, DETAIL_A, DETAIL_B) / (detail + ridge), math.sqrt(detail)
        fit = (MISFIT**2 * trust * (xx + yy - 2 * ridge)) ** 2
        out[WEIGHT] = fit / (1 + fit)
        found += 1
    return tiles[:found]


@kernel
def fit(tiles: Array, start: Array, centre: Array, prior: Array) -> tuple[Array, float]:
    """Fit a similarity to a table of tiles, robustly, beginning at the parameters `start`.

    Parameters (a, b, c, d) take (x, y) to (a·x − b·y + c, b·x + a·y + d), with `centre` as the origin. A
    fifth says how much bright parts grow with blur, which must not pass for a change of scale. `prior` holds
    their expected values and the inverse variances of those.

    Returns the parameters as a column with their covariance to its right, and how far the tiles scatter.
    """
    system = np.empty((5, 11), np.float64)
    for i in range(5):
        system[i, 5] = start[i]
    scatter = 1e6
    # Trust in the tiles starts out equal and tightens as they come to agree, which avoids false optima.
    for _ in range(6):
        a, b, c, d, growth = system[0, 5], system[1, 5], system[2, 5], system[3, 5], system[4, 5]
        for i in range(5):
            for j in range(5):
                system[i, j], system[i, j + 6] = prior[1, i] * (i == j), i == j
            system[i, 5] = prior[1, i] * prior[0, i]
        errors, total = 0.0, 1e-30
        for tile in tiles:
            x, y, u, v = tile[X] - centre[0], tile[Y] - centre[1], tile[U] - centre[0], tile[V] - centre[1]
            ex = u - (a * x - b * y + c + growth * tile[GROW_X])
            ey = v - (b * x + a * y + d + growth * tile[GROW_Y])
            doubt = min(scatter + (PRECISION * tile[UNIT]) ** 2, tile[UNIT] ** 2)
            trace, determinant = tile[WXX] + tile[WYY], tile[WXX] * tile[WYY] - tile[WXY] ** 2
            scale = 1 / (1 + doubt * (trace + doubt * determinant))
            xx, yy = (tile[WXX] + doubt * determinant) * scale, (tile[WYY] + doubt * determinant) * scale
            xy = tile[WXY] * scale
            error = xx * ex * ex + 2 * xy * ex * ey + yy * ey * ey
            weight = tile[WEIGHT] / (1 + error / OUTLIER) ** 2
            along, down = (x, -y, 1.0, 0.0, tile[GROW_X]), (y, x, 0.0, 1.0, tile[GROW_Y])
            for i in range(5):
                p, q = weight * (xx * along[i] + xy * down[i]), weight * (xy * along[i] + yy * down[i])
                for j in range(5):
                    system[i, j] += p * along[j] + q * down[j]
                system[i, 5] += p * u + q * v
            errors += weight * error
            total += weight * (xx + yy)
        _eliminate(system, 0, 5)
        scatter = errors / total
    return system[:, 5:], math.sqrt(scatter)
