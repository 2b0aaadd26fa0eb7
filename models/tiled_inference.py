"""Y-Net's verdict on two images of any size. Large ones go through the network in tiles."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from mfif.kernels.fusion.network_input import network_input
from mfif.kernels.runtime.backend import CPU, Backend
from mfif.models.graph import STRIDE
from mfif.models.runtime import borrow

WORKING_PIXELS = 1_500_000  # About the most that the network sees at once on the CPU
MARGIN = 160  # What a tile needs on each side, in reduced pixels


@contextlib.contextmanager
def tiled_inference(
    backend: Backend, shape: tuple[int, ...], reduction: int, model: Path
) -> Iterator[Callable[[Any, Any, Any], Any]]:
    """Yield a function of two (H, W, C) images and their `mix` (see `network_input`).

    It returns the logit of taking the second, reduced and padded, in an array that the next call reuses.
    """
    height, width = (math.ceil(length / reduction / STRIDE) * STRIDE for length in shape[:2])
    tiled = backend is CPU and height * width > 1.1 * WORKING_PIXELS
    tall, rows = _tiles(height, WORKING_PIXELS // min(width, math.isqrt(WORKING_PIXELS)) if tiled else height)
    wide, columns = _tiles(width, WORKING_PIXELS // tall if tiled else width)
    with borrow(backend, model, tall, wide) as network:
        tile = network.outputs[0].reshape(tall, wide)
        logit = backend.empty((height, width)) if tiled else tile

        def logit_of(a: Any, b: Any, mix: Any) -> Any:
            for top, left in itertools.product(rows, columns):
                for image, planes in zip((a, b), network.inputs, strict=True):
                    network_input(backend, image, mix, reduction, (top, left), planes)
                network.run()
                if tiled:  # Each tile leaves out its near margins, and overwrites the last one's far ones.
                    kept = slice(MARGIN if top else 0, tall), slice(MARGIN if left else 0, wide)
                    logit[top:, left:][kept] = tile[kept]
            return logit

        yield logit_of


def _tiles(length: int, longest: int) -> tuple[int, list[int]]:
    """Cover a line with equal tiles that overlap by two margins. Return their length and their starts."""
    count = 1 if length <= longest else math.ceil((length - 2 * MARGIN) / (longest - 2 * MARGIN))
    size = math.ceil((length + 2 * MARGIN * (count - 1)) / count / STRIDE) * STRIDE
    return size, [min(k * (size - 2 * MARGIN), length - size) for k in range(count)]
