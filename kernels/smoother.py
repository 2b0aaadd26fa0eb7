"""The fast global smoother: a tridiagonal least-squares system along each row, then along each column.

Many columns are solved side by side, and rows are turned into columns a band at a time. The elimination is
arranged so that it never subtracts, which keeps float32 accurate at any strength.
"""

from collections.abc import Iterable

import numpy as np

from mfif.kernels.jit import Array, lean_kernel
from mfif.kernels.rows import aligned
from mfif.kernels.sheets import fill, from_sheet, new_sheet, turn
from mfif.kernels.simd import LANES, load, prefetch, splat, store
from mfif.kernels.threads import parallel

BAND = 48
STRIP = 128


def smooth(image: Array, guide: Array, sigma: float, strengths: Iterable[float]) -> Array:
    """Return an (H, W, C) image after a pass for each of `strengths`, with `sigma` in the guide's units."""
    height, width, channels = image.shape
    sheet = new_sheet(height, channels, width)

    def rows(strength: float, first: bool, start: int, stop: int) -> None:
        if first:
            fill(sheet, image, guide, 1 / sigma, True, start * LANES, min(stop * LANES, height))
        band, shares = new_sheet(width, channels, BAND), aligned((width + 1, BAND), make=np.empty)
        _rows(sheet, width, strength, band, shares, start, stop)

    def columns(strength: float, start: int, stop: int) -> None:
        _columns(sheet, height, strength, aligned((height + 1, STRIP), make=np.empty), start, stop)

    for iteration, strength in enumerate(np.float32(min(value, 1e20)) for value in strengths):
        parallel(rows, -(-height // LANES), strength, iteration == 0, cost=LANES * width * channels)
        parallel(columns, -(-width // LANES), strength, cost=LANES * height * channels)
    return from_sheet(sheet, image)


@lean_kernel
def _rows(
    sheet: Array, width: int, strength: float, band: Array, shares: Array, start: int, stop: int
) -> None:
    _, planes, pitch = sheet.shape
    step = band.shape[2]
    for y in range(start * LANES, stop * LANES, shares.shape[1]):
        count = min(shares.shape[1], stop * LANES - y)
        for plane in range(planes - 1):
            turn(sheet, (y * planes + plane) * pitch, count, width, band, plane * step)
        _solve(band, width, np.intp(0), count, planes - 2, strength, shares)
        for plane in range(planes - 2):
            turn(band, plane * step, width, count, sheet, (y * planes + plane) * pitch)


@lean_kernel
def _columns(sheet: Array, height: int, strength: float, shares: Array, start: int, stop: int) -> None:
    for left in range(start * LANES, stop * LANES, shares.shape[1]):
        _solve(
            sheet,
            height,
            left,
            min(shares.shape[1], stop * LANES - left),
            sheet.shape[1] - 1,
            strength,
            shares,
        )


@lean_kernel
def _solve(
    sheet: Array, height: int, left: int, count: int, link: int, strength: float, shares: Array
) -> None:
    """Solve `count` columns in place, with the links in plane `link`."""
    _, planes, pitch = sheet.shape
    stride, step = planes * pitch, shares.shape[1]
    channels, ahead = planes - 2, 8 * stride if link > planes - 2 else 0
    # Once those above it are eliminated, a pixel is tied to its data by a `mass`, and to the next pixel by
    # its link. Until that row's turn, `shares` holds the mass; then, the link's share of the two.
    for x in range(0, count, LANES):
        store(shares, x, splat(1), LANES)
    for y in range(height):
        for x in range(0, count, LANES):
            at = y * stride + left + x
            if ahead:
                prefetch(sheet, at + ahead + link * pitch)
                for c in range(channels):
                    prefetch(sheet, at + ahead + c * pitch)
            tie = load(sheet, at + link * pitch, LANES) * strength if y + 1 < height else splat(0)
            mass = load(shares, y * step + x, LANES)
            inverse = 1 / (mass + tie)
            share = tie * inverse
            store(shares, (y + 1) * step + x, 1 + tie * mass * inverse, LANES)
            store(shares, y * step + x, share, LANES)
            for channel in range(channels):
                i = at + channel * pitch
                value = load(sheet, i, LANES)
                store(sheet, i, value * inverse, LANES)
                if y + 1 < height:
                    store(sheet, i + stride, load(sheet, i + stride, LANES) + share * value, LANES)
    for y in range(height - 2, -1, -1):
        for plane in range(planes - 2):
            at = y * stride + plane * pitch + left
            for x in range(0, count, LANES):
                pull = load(shares, y * step + x, LANES) * load(sheet, at + stride + x, LANES)
                store(sheet, at + x, load(sheet, at + x, LANES) + pull, LANES)
