"""Fusion by Y-Net (Wang et al., IJCV 2023): each frame in turn is compared with the composite so far."""

import itertools
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mfif.core.arrays import whole
from mfif.core.frames import Frame, drained
from mfif.fusion._registry import Fused, Method, Reach, Request
from mfif.kernels.fusion.decision import SPREADS
from mfif.kernels.fusion.fold import begin, fold
from mfif.kernels.fusion.network_input import network_input
from mfif.kernels.runtime.backend import CPU
from mfif.kernels.runtime.jit import Array
from mfif.models.graph import STRIDE, padded
from mfif.models.runtime import YNET, Network
from mfif.models.tiled_inference import MARGIN, WORKING_PIXELS, tiled_inference

LARGEST_REDUCTION = 4  # The most that it was trained for
SLACK = 0.01  # See `kernels.decision.share`; in units of the frames' spread.


class Scale(NamedTuple):
    """What brings a frame's values to the network's scale."""

    spread: float
    """The mean absolute deviation, averaged over red, green and blue."""
    means: tuple[float, ...]
    """The mean of each channel."""

    def joined(self, other: "Scale", count: int = 1) -> "Scale":
        """Return this scale of `count` frames with one more frame's: the larger spread, the mean means."""
        means = (np.multiply(self.means, count) + other.means) / (count + 1)
        return Scale(max(self.spread, other.spread), tuple(means))


def ynet(
    frames: Iterator[Frame],
    request: Request,
    *,
    model: str | os.PathLike[str] | None = None,
    blend: bool | None = None,
    reduction: int | None = None,
) -> Fused:
    """Fuse with the shipped network, or with a `model` that `mfif train` wrote.

    `blend` says whether to mix frames where the decision is close; by default in stacks, not in pairs.
    The network sees frames reduced by `reduction`, with a plane that holds the detail so lost.
    """
    if blend not in (None, True, False):
        raise ValueError(f"blend is {blend!r}; pass True, False or None")
    first = next(frames)
    backend, shape = first.backend, first.pixels.shape
    reduction = default_reduction(shape) if reduction is None else _checked(reduction)
    channels = range(shape[2])
    deciding = channels if request.focus_channel is None else channels[request.focus_channel :][:1]

    def measured(frame: Frame) -> tuple[Scale, Frame]:
        return measure(frame.sample(), request), frame

    stream = map(measured, frames)
    opening = [measured(first), next(stream)]
    if opening[1][1].valid is None:  # The network is symmetric only up to rounding; a fixed order is exact.
        opening.sort(key=lambda entry: entry[0])
    seen, first = opening.pop(0)
    composite = begin(backend, first.pixels, first.number, request.maps)
    del first
    if blend is None:
        opening.extend(itertools.islice(stream, 1))
        blend = len(opening) > 1
    with tiled_inference(backend, shape, reduction, Path(model or YNET)) as logit_of:
        for count, (scale, frame) in enumerate(itertools.chain(drained(opening), stream), 1):
            seen = seen.joined(scale, count)
            logit = logit_of(composite.image, frame.pixels, backend.put(input_mix(seen, request)))
            decision = logit, reduction, deciding, SLACK * seen.spread if blend else math.inf
            fold(backend, composite, frame.pixels, frame.number, frame.valid, *decision)
    return (
        Fused(composite.image, composite.index, composite.confidence)
        if request.maps
        else Fused(composite.image)
    )


def network_on_pair(a: Frame, b: Frame, model: str | os.PathLike[str] | None) -> tuple[Network, int, int]:
    """Run Y-Net on two frames, and return it with its feature maps, and the unpadded size of its input."""
    reduction = default_reduction(a.pixels.shape)
    height, width = (math.ceil(length / reduction) for length in a.pixels.shape[:2])
    network = Network(CPU, Path(model or YNET), padded(height), padded(width))
    mix = input_mix(measure(a.sample(), Request()).joined(measure(b.sample(), Request())), Request())
    for frame, planes in zip((a, b), network.inputs, strict=True):
        network_input(CPU, frame.pixels, mix, reduction, (0, 0), planes)
    network.run()
    return network, height, width


def reach(*, model: Any = None, blend: bool | None = None, reduction: int | None = None) -> Reach:
    """Return what a tile needs. All tiles must be given the whole frame's `reduction`."""
    return Reach(MARGIN * _checked(reduction), STRIDE * _checked(reduction))


def default_reduction(shape: tuple[int, ...]) -> int:
    """Return the least reduction, up to 4, that leaves at most 1.5 megapixels of an (H, W, ...) frame."""
    return min(math.ceil(math.sqrt(shape[0] * shape[1] / WORKING_PIXELS)), LARGEST_REDUCTION)


def measure(sample: Array, request: Request) -> Scale:
    """Return a frame's scale, given its (h, w, C) pixels on `backend.sample_grid`."""
    values = np.array(np.moveaxis(sample, 2, 0), np.float64, order="C").reshape(sample.shape[2], -1)
    means = values.mean(axis=1)
    deviations = np.abs(values - means[:, None]).mean(axis=1)
    return Scale(float((_colours(len(means), request) @ deviations).mean()), tuple(means))


def input_mix(scale: Scale, request: Request) -> Array:
    """Return the `mix` of `kernels.reduce` that brings frames of this scale to the network's scale."""
    gains = _colours(len(scale.means), request) / (SPREADS * (scale.spread or 1))
    return np.vstack([gains, scale.means]).astype(np.float32)


def _checked(reduction: Any) -> int:
    if whole(reduction, "reduction") > LARGEST_REDUCTION:
        raise ValueError(f"reduction is {reduction}; the network is trained for 1 to {LARGEST_REDUCTION}")
    return int(reduction)


def _colours(channels: int, request: Request) -> Array:
    """Return (3, C): what each channel adds to the network's red, green and blue. They take turns."""
    colours = np.zeros((3, channels))
    if request.focus_channel is not None:
        colours[:, request.focus_channel] = 1
    else:
        turns = np.arange(max(channels, 3))
        colours[turns % 3, turns % channels] = 1
    return colours


METHOD = Method(ynet, reach, ("cpu", "cuda"), lambda shape: {"reduction": default_reduction(shape)})
