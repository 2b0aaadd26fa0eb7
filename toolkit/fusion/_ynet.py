"""Fusion by Y-Net (Wang et al., IJCV 2023): each frame in turn is compared with the composite so far."""

import functools
import itertools
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mfif.core.arrays import whole
from mfif.core.frames import Frame, drained
from mfif.fusion._evidence import Evidence
from mfif.fusion._focus_curve import CELL, Cells
from mfif.fusion._registry import Fused, Method, Reach, Request
from mfif.fusion._spots import Spots
from mfif.kernels.fusion.decision import SPREADS
from mfif.kernels.fusion.evidence import ValueRange
from mfif.kernels.fusion.fold import begin, fold
from mfif.kernels.fusion.network_input import network_input
from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.backend import CPU, Backend
from mfif.models.graph import STRIDE, padded
from mfif.models.runtime import DECISION, YNET, Network
from mfif.models.tiled_inference import tiled_inference

LARGEST_REDUCTION = 4  # The most that it was trained for
SLACK = 0.01  # See `decision.share`; in units of the frames' spread.


class Scale(NamedTuple):
    """What brings a frame's values to the network's scale."""

    spread: float
    """The mean absolute deviation, averaged over red, green and blue."""
    means: tuple[float, ...]
    """The mean of each channel."""
    values: ValueRange

    def joined(self, other: "Scale", count: int = 1) -> "Scale":
        """Return this scale of `count` frames with one more frame's: the larger spread, the mean means."""
        means = (np.multiply(self.means, count) + other.means) / (count + 1)
        return Scale(max(self.spread, other.spread), tuple(means), self.values.joined(other.values))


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
    if blend is None or len(deciding) == 1:
        opening.extend(itertools.islice(stream, 1))
    blend = len(opening) > 2 if blend is None else blend
    seen, first = opening.pop(0)
    composite = begin(backend, first.pixels, first.number, request.maps)
    evidence = spots = None
    if min(shape[:2]) >= CELL * reduction:
        cells = Cells(backend, shape, reduction, np.isin(channels, deciding) / np.float32(len(deciding)))
        project = blend if request.restore is None else request.restore
        evidence = Evidence(first, cells, maps=request.maps, project=project)
        spots = Spots(first, deciding[0]) if len(deciding) == 1 and len(opening) > 1 else None
    del first

    path = Path(model or YNET)
    infer = request.workspace.hold(path, lambda: tiled_inference(backend, path, DECISION, shape, reduction))
    for count, (scale, frame) in enumerate(itertools.chain(drained(opening), stream), 1):
        seen = seen.joined(scale, count)
        mix = backend.put(input_mix(seen, request))
        logit = infer(functools.partial(_fill, backend, composite.image, frame.pixels, mix, reduction))
        logit, slack = logit.reshape(logit.shape[1:]), SLACK * seen.spread if blend else math.inf
        fold(backend, composite, frame.pixels, frame.number, frame.valid, logit, reduction, deciding, slack)
        if evidence:
            evidence.add(frame)
        if spots:
            spots.add(frame)

    if evidence is None:  # Too small an image to measure focus in
        flat = backend.put(np.zeros(shape[:2], np.float32))
        return Fused(composite.image, composite.index, flat) if request.maps else Fused(composite.image)
    fused = evidence.conclude(composite, seen.spread, seen.values)
    return spots.copied_into(fused, evidence.cells, evidence.curve.floor) if spots else fused


def _fill(
    backend: Backend, a: Array, b: Array, mix: Array, reduction: int, inputs: list[Array], top: int, left: int
) -> None:
    for image, planes in zip((a, b), inputs, strict=True):
        network_input(backend, image, mix, reduction, (top, left), planes)


def network_on_pair(a: Frame, b: Frame, model: str | os.PathLike[str] | None) -> tuple[Network, int, int]:
    """Run Y-Net on two frames, and return it with its feature maps, and the unpadded size of its input."""
    reduction = default_reduction(a.pixels.shape)
    height, width = (math.ceil(length / reduction) for length in a.pixels.shape[:2])
    network = Network(CPU, Path(model or YNET), padded(height), padded(width))
    mix = input_mix(measure(a.sample(), Request()).joined(measure(b.sample(), Request())), Request())
    _fill(CPU, a.pixels, b.pixels, mix, reduction, network.inputs, 0, 0)
    network.run()
    return network, height, width


def reach(*, model: object = None, blend: bool | None = None, reduction: int | None = None) -> Reach:
    """Return what a tile needs. All tiles must be given the whole frame's `reduction`."""
    return Reach(DECISION.margin * _checked(reduction), STRIDE * _checked(reduction))


def default_reduction(shape: tuple[int, ...]) -> int:
    """Return the least reduction, up to 4, that leaves at most 1.5 megapixels of an (H, W, ...) frame."""
    return min(math.ceil(math.sqrt(shape[0] * shape[1] / DECISION.tile)), LARGEST_REDUCTION)


def measure(sample: Array, request: Request) -> Scale:
    """Return a frame's scale, given its (h, w, C) pixels on `backend.sample_grid`."""
    values = np.array(np.moveaxis(sample, 2, 0), np.float64, order="C").reshape(sample.shape[2], -1)
    means = values.mean(axis=1)
    deviations = np.abs(values - means[:, None]).mean(axis=1)
    return Scale(
        float((_colours(len(means), request) @ deviations).mean()), tuple(means), ValueRange.of(values)
    )


def input_mix(scale: Scale, request: Request) -> Array:
    """Return the `mix` of `network_input` that brings frames of this scale to the network's scale."""
    gains = _colours(len(scale.means), request) / (SPREADS * (scale.spread or 1))
    return np.vstack([gains, scale.means]).astype(np.float32)


def _checked(reduction: int | None) -> int:
    if (reduction := whole(reduction, "reduction")) > LARGEST_REDUCTION:
        raise ValueError(f"reduction is {reduction}; the network is trained for 1 to {LARGEST_REDUCTION}")
    return reduction


def _colours(channels: int, request: Request) -> Array:
    """Return (3, C): what each channel adds to the network's red, green and blue. They take turns."""
    colours = np.zeros((3, channels))
    if request.focus_channel is not None:
        colours[:, request.focus_channel] = 1
    else:
        turns = np.arange(max(channels, 3))
        colours[turns % 3, turns % channels] = 1
    return colours


METHOD = Method(
    ynet, reach, ("cpu", "cuda"), lambda shape: {"reduction": default_reduction(shape)}, restorable=True
)
