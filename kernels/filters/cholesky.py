"""An approximate Cholesky factor of I + L, for the weighted Laplacian L of a pixel grid.

Eliminating a pixel links all its neighbours to one another. A sampled tree stands in for that clique (Kyng
and Sachdeva, FOCS 2016), so the graph never grows, and the factor suits any contrast between the weights.
"""

import math
from typing import NamedTuple

import numpy as np

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import formula, kernel, lean_kernel

_GOLDEN = (math.sqrt(5) - 1) / 2


class Factor(NamedTuple):
    """For each step of the elimination: its pixel, 1 / pivot, and its neighbours with their shares."""

    pixels: Array
    inverses: Array
    starts: Array
    neighbours: Array
    shares: Array


class _Graph(NamedTuple):
    """The links that remain. Each is on the list of the end that is eliminated first."""

    ranks: Array
    masses: Array
    first: Array
    following: Array
    ends: Array
    weights: Array


def factorise(right: Array, below: Array) -> Factor:
    """Factorise, given the (H, W) float32 weights between each pixel and two of its neighbours."""
    count = right.size
    index = np.int32 if count < 2**27 else np.int64
    y, x = np.arange(len(right))[:, None], np.arange(right.shape[1])
    # Red pixels go first, then the red ones of the lattice that is left, and so on.
    spacing = (x | y) & -(x | y)
    level = 2 * np.bitwise_count(spacing - 1) + ((x ^ y) & spacing == 0)
    pixels: Array = np.argsort(level, axis=None, kind="stable").astype(index)
    ranks = np.empty_like(pixels)
    ranks[pixels] = np.arange(count)
    following, ends = np.empty((2, 2 * count), index)
    weights = np.concatenate([right, below], axis=None)
    room = 6 * count
    while True:
        graph = _Graph(ranks, np.ones(count), np.full_like(ranks, -1), following, ends, weights.copy())
        starts, inverses = np.zeros(count + 1, np.int64), np.empty(count)
        factor = Factor(pixels, inverses, starts, np.empty(room, index), np.empty(room, np.float32))
        if _eliminate(graph, right.shape[1], factor):
            return factor
        room *= 2


@formula
def _connect(graph: _Graph, link: int, one: int, other: int) -> None:
    owner = one if graph.ranks[one] < graph.ranks[other] else other
    graph.ends[link], graph.following[link] = one + other - owner, graph.first[owner]
    graph.first[owner] = link


@lean_kernel
def _eliminate(graph: _Graph, width: int, factor: Factor) -> bool:
    """Fill `factor`, and tell whether it had room."""
    _, _, starts, neighbours, shares = factor
    count = graph.ranks.size
    for link in range(2 * count):
        if graph.weights[link] > 0:
            pixel = link % count
            _connect(graph, link, pixel, pixel + (1 if link < count else width))
    luck = 0.0
    for step, pixel in enumerate(factor.pixels):
        start = starts[step]
        starts[step + 1] = stop = _gather(graph, pixel, neighbours, shares, start)
        if stop < 0:
            return False
        rest = 0.0
        for i in range(start, stop):
            rest += shares[i]
        factor.inverses[step] = inverse = 1 / (graph.masses[pixel] + rest)
        link = graph.first[pixel]
        for i in range(start, stop):
            rest -= shares[i]
            shares[i] *= inverse
            graph.masses[neighbours[i]] += shares[i] * graph.masses[pixel]
            if i + 1 < stop:
                # Join this neighbour to a heavier one, drawn by weight, with one of the pixel's old links.
                luck = (luck + _GOLDEN) % 1
                j, drawn = stop - 1, luck * rest
                while j > i + 1 and drawn > shares[j]:
                    drawn -= shares[j]
                    j -= 1
                spare, link = link, graph.following[link]
                graph.weights[spare] = shares[i] * rest
                _connect(graph, spare, neighbours[i], neighbours[j])
    return True


@lean_kernel
def _gather(graph: _Graph, pixel: int, neighbours: Array, weights: Array, start: int) -> int:
    """List a pixel's distinct neighbours from `start` on, lightest first. Return the end, or −1 if full."""
    stop, link = start, graph.first[pixel]
    while link >= 0:
        if stop == neighbours.size:
            return -1
        neighbours[stop], weights[stop] = graph.ends[link], 0
        i = start
        while neighbours[i] != graph.ends[link]:
            i += 1
        weights[i] += graph.weights[link]
        stop, link = max(stop, i + 1), graph.following[link]
    for i in range(start + 1, stop):
        while i > start and weights[i - 1] > weights[i]:
            weights[i - 1], weights[i] = weights[i], weights[i - 1]
            neighbours[i - 1], neighbours[i] = neighbours[i], neighbours[i - 1]
            i -= 1
    return stop


@kernel
def solve(factor: Factor, vector: Array) -> Array:
    """Return the product of the factorised matrix's inverse and a flat float64 `vector`."""
    pixels, inverses, starts, neighbours, shares = factor
    out = vector.copy()
    for step, pixel in enumerate(pixels):
        value, i = out[pixel], starts[step]
        while i < starts[step + 1]:
            out[neighbours[i]] += shares[i] * value
            i += 1
    for step in range(pixels.size - 1, -1, -1):
        value, i = out[pixels[step]] * inverses[step], starts[step]
        while i < starts[step + 1]:
            value += shares[i] * out[neighbours[i]]
            i += 1
        out[pixels[step]] = value
    return out


@kernel
def multiply(right: Array, below: Array, vector: Array) -> Array:
    """Return the product of I + L itself and a flat float64 `vector`."""
    out = vector.copy()
    for weights, offset in (right.ravel(), 1), (below.ravel(), right.shape[1]):
        for i in range(out.size - offset):
            flow = weights[i] * (vector[i] - vector[i + offset])
            out[i] += flow
            out[i + offset] -= flow
    return out
