"""Solves (I + L)·u = f down many columns of a buffer at once, for the Laplacian L of the links between rows.

Once the rows before it are eliminated, a pixel is tied to its data by a mass, and to the next pixel by its
link. Written in those terms elimination never subtracts, which keeps float32 accurate for links of any
strength. Columns `start` to `stop` are counted in vectors.
"""

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import lean_kernel
from mfif.kernels.simd.vectors import LANES, load, splat, store


@lean_kernel
def begin(shares: Array, first: int, start: int, stop: int) -> None:
    """Give row `first` its mass, so that `eliminate` can set out from it."""
    for x in range(start * LANES, stop * LANES, LANES):
        store(shares, first * shares.shape[1] + x, splat(1), LANES)


@lean_kernel
def eliminate(
    buffer: Array,
    shares: Array,
    links: Array,
    top: int,
    strength: float,
    first: int,
    last: int,
    start: int,
    stop: int,
) -> None:
    """Eliminate each row from `first` on from the next, upwards or downwards, until row `last`.

    The last plane of ``links[y - top]``, times `strength`, ties row y to row y + 1. `shares` takes each
    link's share of link and mass together, and in row `last` the mass.
    """
    _, channels, pitch = buffer.shape
    way = 1 if last >= first else -1
    stride, step = channels * pitch, shares.shape[1]
    for y in range(first, last, way):
        between = ((min(y, y + way) - top + 1) * links.shape[1] - 1) * links.shape[2]
        for x in range(start * LANES, stop * LANES, LANES):
            tie, mass = load(links, between + x, LANES) * strength, load(shares, y * step + x, LANES)
            inverse = 1 / (mass + tie)
            share = tie * inverse
            store(shares, (y + way) * step + x, 1 + tie * mass * inverse, LANES)
            store(shares, y * step + x, share, LANES)
            at = y * stride + x
            while at < (y + 1) * stride:
                value, following = load(buffer, at, LANES), at + way * stride
                store(buffer, at, value * inverse, LANES)
                store(buffer, following, load(buffer, following, LANES) + share * value, LANES)
                at += pitch


@lean_kernel
def join(
    buffer: Array, masses: Array, links: Array, strength: float, upper: int, lower: int, stop: int
) -> None:
    """Solve the two rows where eliminations from both ends meet, which the last plane of ``links[0]`` ties.

    Where a single elimination ends, `upper` and `lower` are the same row.
    """
    _, channels, pitch = buffer.shape
    step, between = masses.shape[1], (links.shape[1] - 1) * links.shape[2]
    for x in range(0, stop * LANES, LANES):
        above, below = load(masses, upper * step + x, LANES), load(masses, lower * step + x, LANES)
        tie = load(links, between + x, LANES) * strength if upper < lower else splat(0)
        down, up = tie / (above + tie), tie / (below + tie)
        for channel in range(channels):
            i, j = (upper * channels + channel) * pitch + x, (lower * channels + channel) * pitch + x
            one, other = load(buffer, i, LANES), load(buffer, j, LANES)
            store(buffer, i, (one + up * other) / (above + up * below), LANES)
            store(buffer, j, (other + down * one) / (below + down * above), LANES)


@lean_kernel
def substitute(buffer: Array, shares: Array, first: int, last: int, start: int, stop: int) -> None:
    """Carry the solution in row `last` back to row `first`."""
    _, channels, pitch = buffer.shape
    way = 1 if last >= first else -1
    for y in range(last - way, first - way, -way):
        for channel in range(channels):
            at, x = (y * channels + channel) * pitch, start * LANES
            while x < stop * LANES:
                solved = load(buffer, at + way * channels * pitch + x, LANES)
                pull = load(shares, y * shares.shape[1] + x, LANES) * solved
                store(buffer, at + x, load(buffer, at + x, LANES) + pull, LANES)
                x += LANES
