"""Restoration: a second network mends the composite with the light of all the frames."""

from pathlib import Path

from mfif.kernels.fusion.evidence import Candidates, mean_gain
from mfif.kernels.fusion.restoration import apply_restoration, restoration_input
from mfif.kernels.runtime.arrays import Array, DeviceArray
from mfif.kernels.runtime.backend import Backend
from mfif.kernels.runtime.jit import float32
from mfif.models.runtime import RESTORATION, RESTORER
from mfif.models.tiled_inference import tiled_inference

RINGING = 0.25  # In units of white. Values further below zero are signed ones, such as -1 to 1.
PEDESTAL = 0.8  # Values that all lie above this share of white have an offset.


def restore(backend: Backend, image: DeviceArray, candidates: Candidates, model: Path = RESTORER) -> None:
    """Mend an (H, W, C) composite in place."""
    detail, darkest, brightest, mean, (least, most, white, grey), reduction = candidates
    black = 0.0 if -RINGING <= least / (white or 1) <= PEDESTAL else least
    white = most - black if black else white
    values = float32(least), float32(most), float32(white), grey
    given = image, detail, darkest, brightest, mean, float32(1 / mean_gain(image.dtype))
    scale, side = float32(1 / ((white or 1) * reduction**2)), (0,) * reduction
    level = float32(black / (white or 1))

    def fill(inputs: list[Array], top: int, left: int) -> None:
        planes = inputs[0].reshape(inputs[0].shape[1:])
        restoration_input(backend, planes.shape[1:], *given, scale, level, top, left, planes, side)

    with tiled_inference(backend, model, RESTORATION, image.shape, reduction) as run:
        rounding = float32(0.5 if image.dtype.kind == "u" else 0)
        apply_restoration(backend, image.shape, *given, values, rounding, run(fill), float32(1 / reduction))
