"""What the edge-aware layers are worth: Y-Nets with each distance, and without them, on the same scenes."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from mfif.filters import guided
from mfif.kernels.runtime.arrays import Array
from mfif.metrics import psnr
from mfif.models.training.dataset import simulate
from mfif.models.training.layers import Distance
from mfif.models.training.material import Material
from mfif.pipeline import fuse

LABELS: dict[Distance, str] = {
    "wang": "Equation 17",
    "gastal": "Gastal and Oliveira's distance",
    "none": "None",
}
STACK_FRAMES = 12
PAIRS_PER_STACK = 4
GUIDED = 2, 0.1  # The radius and ε of the guided filter that scored best on validation scenes


class Scene(NamedTuple):
    """RGB frames and their truth in uint8, and for a pair, where the first frame is the one in focus."""

    frames: Sequence[Array]
    truth: Array
    nearest: Array


def held_out_scenes(material: Material, count: int, size: int) -> tuple[list[Scene], list[Scene]]:
    """Simulate `count` pairs, and fewer stacks, from the pictures that training leaves out."""
    pairs, stacks = (
        (
            Scene(list(scene.frames), scene.truth, scene.index == 0)
            for scene in simulate(material.part(True, "cpu"), size, frames, kind="photographs")
        )
        for frames in (2, STACK_FRAMES)
    )
    outlined = (pair for pair in pairs if _outline_length(pair.nearest) >= size / 2)
    return list(itertools.islice(outlined, count)), list(
        itertools.islice(stacks, -(-count // PAIRS_PER_STACK))
    )


def _outline_length(region: Array) -> int:
    return int(np.count_nonzero(region ^ ndimage.binary_erosion(region, border_value=1)))


def map_errors(chosen: Array, nearest: Array) -> tuple[float, int]:
    """Return a two-valued map's mean distance from the true outline, and its number of stray regions.

    The distance is the wrongly decided area over the outline's length. A stray region is one that has no
    rightly decided pixel.
    """
    strays = 0
    for side in True, False:
        labels, count = ndimage.label(chosen == side, np.ones((3, 3)))
        strays += count - np.count_nonzero(np.unique(labels[nearest == side]))
    return int(np.count_nonzero(chosen != nearest)) / max(_outline_length(nearest), 1), strays


def _fused(frames: Sequence[Array], model: Path, blend: bool) -> tuple[Array, Array]:
    """Return the network's own result, and where it comes from the first frame."""
    result = fuse(frames, align=False, model=model, blend=blend, restore=False, full_output=True)
    return result.image, result.index == 0


def _then_guided(frames: Sequence[Array], model: Path) -> tuple[Array, Array]:
    """Refine each step's decision as `gfdf` does."""
    composite = frames[0]
    for frame in frames[1:]:
        draft, first = _fused([composite, frame], model, False)
        weight = guided(first.astype(np.float32), *GUIDED, guide=draft.mean(2, np.float32) / 255).clip(0, 1)
        mixed = frame + weight[..., None] * (composite - frame.astype(np.float32))
        composite = mixed.round().astype(np.uint8)
    return composite, weight > 0.5


def _scores(model: Path, pairs: Sequence[Scene], stacks: Sequence[Scene], refine: bool) -> list[float]:
    def run(scene: Scene) -> tuple[float, Array]:
        # A guided filter blends, so the networks get to blend as well.
        image, first = _then_guided(scene.frames, model) if refine else _fused(scene.frames, model, True)
        return psnr(scene.truth, image, colour="channels"), first

    results = map(run, pairs)
    rows = [(score, *map_errors(first, x.nearest)) for x, (score, first) in zip(pairs, results, strict=True)]
    shallow, *errors = np.mean(rows, 0)
    return [shallow, float(np.mean([run(scene)[0] for scene in stacks])), *errors]


def table(models: Mapping[Distance, Sequence[Path]], pairs: Sequence[Scene], stacks: Sequence[Scene]) -> str:
    """Return a Markdown table of the mean ± the standard deviation over each distance's models."""
    lines = ["| layers | pairs, blended (dB) | stacks (dB) | boundary error (px) | stray regions |"]
    lines.append("|---" * 5 + "|")
    for distance, paths in models.items():
        for refine in (False, True) if distance == "none" else (False,):
            columns = np.transpose([_scores(path, pairs, stacks, refine) for path in paths])
            cells = (f"{x.mean():.2f}" + (f" ± {x.std(ddof=1):.2f}" if len(x) > 1 else "") for x in columns)
            lines.append(f"| {LABELS[distance]}{', then a guided filter' * refine} | {' | '.join(cells)} |")
    return "\n".join(lines)
