"""A network on images of any size. Large ones go through it in overlapping tiles."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator
from pathlib import Path

from mfif.kernels.runtime.arrays import DeviceArray
from mfif.kernels.runtime.backend import CPU, Backend
from mfif.models.graph import STRIDE, padded
from mfif.models.runtime import Kind, borrow

Fill = Callable[[list[DeviceArray], int, int], None]
"""Writes a tile to the network's inputs, given its first row and column in reduced pixels."""


@contextlib.contextmanager
def tiled_inference(
    backend: Backend, model: Path, kind: Kind, shape: tuple[int, ...], reduction: int
) -> Iterator[Callable[[Fill], DeviceArray]]:
    """Yield a function that runs a network over an image of `shape`, reduced by `reduction`.

    It returns the network's (planes, h, w) output, padded, in an array that the next call reuses.
    """
    height, width = (padded(math.ceil(length / reduction)) for length in shape[:2])
    tiled, margin = backend is CPU and height * width > 1.1 * kind.tile, kind.margin
    tallest = kind.tile // min(width, math.isqrt(kind.tile)) if tiled else height
    tall, rows = _tiles(height, tallest, margin)
    wide, columns = _tiles(width, kind.tile // tall if tiled else width, margin)
    with borrow(backend, model, tall, wide, kind) as network:
        tile = network.outputs[0].reshape(-1, tall, wide)
        output = backend.empty((len(tile), height, width)) if tiled else tile

        def run(fill: Fill) -> DeviceArray:
            for top, left in itertools.product(rows, columns):
                fill(network.inputs, top, left)
                network.run()
                if tiled:  # Each tile leaves out its near margins, and overwrites the last one's far ones.
                    kept = ..., slice(margin if top else 0, tall), slice(margin if left else 0, wide)
                    output[:, top:, left:][kept] = tile[kept]
            return output

        yield run


def _tiles(length: int, longest: int, margin: int) -> tuple[int, list[int]]:
    """Cover a line with equal tiles that overlap by two margins. Return their length and their starts."""
    count = 1 if length <= longest else math.ceil((length - 2 * margin) / (longest - 2 * margin))
    size = math.ceil((length + 2 * margin * (count - 1)) / count / STRIDE) * STRIDE
    return size, [min(k * (size - 2 * margin), length - size) for k in range(count)]
