"""Gradients of the recursive filter, on the CPU.

Each plane is filtered again while it is in cache, which notes the gap that every step closes, and the steps
are then undone in reverse. Rows are filtered as the columns of the transposed plane, in whole vectors.
"""

import numpy as np

from mfif.kernels.domain_transform.formulas import squared, step, step_adjoint
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.backend import Backend, has_cuda_form
from mfif.kernels.runtime.jit import float32, inner_kernel, lean_kernel
from mfif.kernels.runtime.threads import parallel
from mfif.kernels.simd.rows import cache_aligned
from mfif.kernels.simd.vectors import LANES, load, store, transpose


@has_cuda_form
def adjoint(
    backend: Backend, iterations: int, image: Array, weights: Array, gradient: Array, to_exponents: Array
) -> None:
    """Turn the `gradient` at the result of `recursive.smooth`, in place, into that at its `image`.

    Both are (N, P, H, W). The gradient at the logarithms of the (N, 2, H, W) `weights` is added to
    `to_exponents`.
    """
    count, planes, height, width = image.shape
    tall, wide = (-(-length // LANES) * LANES for length in (height, width))

    def both_ways(pair: Array) -> tuple[Array, Array]:
        """View two padded planes as (H, W). The first, which is for rows, is stored transposed."""
        return pair[0].reshape(wide, tall)[:width, :height].T, pair[1].reshape(tall, wide)[:height, :width]

    def part(start: int, stop: int) -> list[tuple[int, Array]]:
        links, work = cache_aligned((2, 2, tall * wide))
        gaps, sums = cache_aligned((2 * iterations, 2, tall * wide), make=np.empty), []
        plane = both_ways(work)[1]
        for n in range(start // planes, -(-stop // planes)):
            total = cache_aligned((2, tall * wide))
            for target, source in zip(both_ways(links), weights[n], strict=True):
                target[:] = source
            for p in range(max(start - n * planes, 0), min(stop - n * planes, planes)):
                plane[:] = image[n, p]
                _filter(work, links, gaps, tall, wide)
                plane[:] = gradient[n, p]
                _undo(work, links, gaps, total, tall, wide)
                gradient[n, p] = plane
            sums.append((n, total))
        return sums

    for sums in parallel(part, count * planes, cost=height * width * iterations):
        for n, total in sums:
            for target, source in zip(to_exponents[n], both_ways(total), strict=True):
                target += source


@inner_kernel
def _transposed(work: Array, source: int, target: int, rows: int, columns: int) -> None:
    for y in range(0, rows, LANES):
        for x in range(0, columns, LANES):
            transpose(work, source + y * columns + x, columns, work, target + x * rows + y, rows)


@lean_kernel
def _filter(work: Array, links: Array, gaps: Array, tall: int, wide: int) -> None:
    """Filter the plane ``work[1]``, and note in `gaps` how far each value was from its neighbour."""
    size = tall * wide
    for number in range(len(gaps)):
        iteration, axis = divmod(number, 2)
        pitch, base = wide if axis else tall, axis * size
        _transposed(work, size - base, base, pitch, size // pitch)
        for sweep in range(2):
            noted = (2 * number + sweep) * size - base
            for i in range(0, size - pitch, LANES):
                link = base + (size - pitch - LANES - i if sweep else i)
                at, beside = (link, link + pitch) if sweep else (link + pitch, link)
                value, neighbour = load(work, at, LANES), load(work, beside, LANES)
                store(gaps, noted + link, neighbour - value, LANES)
                store(work, at, step(value, neighbour, squared(load(links, link, LANES), iteration)), LANES)


@lean_kernel
def _undo(work: Array, links: Array, gaps: Array, total: Array, tall: int, wide: int) -> None:
    """Carry the gradient in ``work[1]`` back through the steps of `_filter`."""
    size = tall * wide
    for number in range(len(gaps) - 1, -1, -1):
        iteration, axis = divmod(number, 2)
        pitch, base, power = wide if axis else tall, axis * size, float32(1 << iteration)
        for sweep in range(1, -1, -1):
            noted = (2 * number + sweep) * size - base
            for i in range(0, size - pitch, LANES):
                link = base + (i if sweep else size - pitch - LANES - i)
                at, beside = (link, link + pitch) if sweep else (link + pitch, link)
                weight, gap = squared(load(links, link, LANES), iteration), load(gaps, noted + link, LANES)
                own, passed, to_exponent = step_adjoint(load(work, at, LANES), gap, weight)
                store(work, at, own, LANES)
                store(work, beside, load(work, beside, LANES) + passed, LANES)
                store(total, link, load(total, link, LANES) + to_exponent * power, LANES)
        _transposed(work, base, size - base, size // pitch, pitch)
