"""Training the restoration network.

Its examples are simulated stacks that `mfif.fuse`'s own Y-Net has fused. They are slow to make, so each
stays in a pool for many steps.
"""

import collections
import dataclasses
import math
import random
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from mfif.core.frames import read_frames
from mfif.core.source import as_source
from mfif.fusion import Request, find_method
from mfif.kernels.fusion.evidence import mean_gain
from mfif.models.training.camera import capture
from mfif.models.training.loop import CHECKPOINT_FORMAT, Checkpoint, check_device
from mfif.models.training.material import Material
from mfif.models.training.optimiser import Optimiser
from mfif.models.training.restorer import Restorer, planes, restored
from mfif.models.training.sampler import Sampler
from mfif.models.training.scenes import render

ROUND = 12  # Steps in a round, which adds one scene to the pool
CROP = 112  # In reduced pixels
SIDES = {1: 192, 2: 288, 3: 384}  # A scene's side at each reduction
REDUCTIONS = 1, 1, 1, 2, 1, 1, 1, 1, 1, 1, 2, 1, 1, 1, 1, 1, 1, 2, 1, 1, 1, 1, 1, 3  # One a round, in turn
FIRST_SCENES, POOL = 200, 3000  # The scenes before the first step, and the most that are kept
PAIRS, CLEAN = 0.3, 0.35  # Shares of the scenes. Without noise, small faults stand out for learning.
KINDS = {"photographs": 28, "cut-outs": 28, "slides": 6, "fluorescence": 1, "textures": 6, "glints": 7}
KINDS |= {"fibres": 7, "filaments": 5, "bristles": 4, "drift": 7, "twitch": 1}  # In percent
LEAST_ERROR = (1 / 255) ** 2  # Smaller errors are not worth learning from.


class Example(NamedTuple):
    """A fused scene."""

    images: Tensor
    """(6, 3, S, S) float16: the composite, the four candidates and the truth."""
    emphasis: Tensor
    white: float


@dataclasses.dataclass(frozen=True)
class Settings:
    """Everything that decides the weights, apart from the material and the Y-Net."""

    steps: int
    batch: int
    rate: float
    seed: int = 0
    bfloat16: bool = False


def _moved(generator: torch.Generator, images: Tensor) -> Tensor:
    """Leave (F, C, S, S) frames as far out of register as alignment and parallax do."""
    sampler = Sampler(generator, len(images), images.shape[-1])
    distance = Sampler(generator, 1, 1).log_uniform(0.1, 1.5)
    moves = distance * (0.6 * sampler.normal(2, 1, 1) + 0.5 * sampler.smooth(120, 2))
    grid = torch.stack([sampler.x[0] + moves[:, 0], sampler.y[0] + moves[:, 1]], -1) * (2 / sampler.size)
    return F.grid_sample(images, grid, "bicubic", "border", align_corners=False).clamp(0, 1)


def _tinted(generator: torch.Generator, frames: Tensor) -> Tensor:
    """Give (F, 3, S, S) frames uneven tints that cancel in their mean, as a haze out of focus does."""
    sampler = Sampler(generator, 1, frames.shape[-1])
    steps = Sampler(generator, len(frames), 1).normal(1, 1, 1).cumsum(0)
    steps = (steps - steps.mean()) / (steps.max() - steps.min())
    tint = sampler.normal(3, 1, 1) + 0.5 * sampler.smooth(200, 3)
    return frames * (1 + steps * tint * sampler.log_uniform(0.015, 0.09))


def example(material: Material, seed: int, reduction: int, ynet: Path | None = None) -> Example:
    """Simulate and fuse one scene.

    Its truth is no sharper than each surface's sharpest frame, so the network never learns to sharpen.
    """
    generator, chance = torch.Generator().manual_seed(seed), random.Random(seed)
    count = 2 if chance.random() < PAIRS else round(3 * (7 if reduction == 1 else 4) ** chance.random())
    (kind,) = chance.choices(list(KINDS), list(KINDS.values()))
    scene = render(generator, material, 1, SIDES[reduction], count, reduction, kind=kind, attainable=True)
    ideal, truths = scene.ideal[0], scene.truth.expand(count, -1, -1, -1)
    if chance.random() < 0.2:
        ideal, truths = _moved(generator, torch.cat([ideal, truths], 1)).split(3, 1)
    if chance.random() < (0.6 if kind in ("drift", "filaments", "slides") else 0.06):
        ideal = _tinted(generator, ideal)
    captured = (
        ideal.clamp(0, 1) if chance.random() < CLEAN else capture(generator, ideal[None], steady=True)[0]
    )
    frames = captured.mul(255).round().byte().permute(0, 2, 3, 1).contiguous().numpy()
    options = {"model": ynet, "reduction": reduction, "blend": count > 2 or chance.random() < 0.5}
    request = Request(maps=True, restore=True)
    with request.workspace:
        fused = find_method("ynet").fuse(read_frames(as_source(frames)), request, **options)
    assert fused.restorable is not None
    detail, *extremes, mean, values, _ = fused.restorable.candidates
    detail = np.moveaxis(detail, 0, -1).repeat(reduction, 0).repeat(reduction, 1)
    images = np.stack([fused.image, detail, *extremes, mean / np.float32(mean_gain(np.uint8))]) / np.float32(
        255
    )
    # A surface belongs where the composite shows it, and the exposure is the frames' mean one.
    truth = truths.gather(0, torch.tensor(fused.index).long().expand(1, 3, -1, -1))
    truth = truth * (captured.mean((0, 2, 3)) + 0.01).div(ideal.mean((0, 2, 3)) + 0.01).view(3, 1, 1)
    stacked = torch.cat([torch.from_numpy(images).permute(0, 3, 1, 2), truth.clamp(0, 1)])
    return Example(stacked.half().contiguous(), scene.emphasis.sqrt().half(), values.white / 255)


def _crop(scene: Example, reduction: int, chance: random.Random) -> Tensor:
    """Return (7, 3, S, S): a turned piece of a scene's images with its colours swapped, and the emphasis."""
    side = CROP * reduction
    top, left = (chance.randrange(0, length - side + 1, reduction) for length in scene.images.shape[2:])
    window = ..., slice(top, top + side), slice(left, left + side)
    # The rest of a larger picture may be brighter than this part of it.
    white = max(scene.white, 0.1) if chance.random() < 0.3 else 1
    images = scene.images[window][:, chance.sample(range(3), 3)] / white
    piece = torch.cat([images, scene.emphasis[window].expand(-1, 3, -1, -1)])
    piece = piece.flip([axis for axis in (2, 3) if chance.random() < 0.5])
    return piece.mT if chance.random() < 0.5 else piece


def _size(squares: Tensor, least: float) -> Tensor:
    """Return each crop's error. In decibels the easy crops would rule, and as a square the hard ones."""
    return (255**2 * (squares.mean((1, 2, 3)) + least)) ** 0.25


def loss(image: Tensor, composite: Tensor, truth: Tensor, emphasis: Tensor, caution: float) -> Tensor:
    """Return the error. Harm counts `caution` times more, and steps in tone count beyond their size."""
    error = image - truth
    after, before = (_size(emphasis * x.square(), LEAST_ERROR) for x in (error, composite - truth))
    tone, plain = F.avg_pool2d(error, 4), F.avg_pool2d(truth, 4)
    steps = (tone.diff(dim=axis).square() / (1 + (100 * plain.diff(dim=axis)).square()) for axis in (2, 3))
    seams = sum(_size(squares, LEAST_ERROR / 100) for squares in steps)
    return 4 * (after + caution * (after - before).relu() + 0.3 * seams).mean()


class Trainer:
    """Trains a `network` a round at a time, on the composites of the Y-Net in the file `ynet`."""

    def __init__(
        self,
        material: Material,
        settings: Settings,
        device: str = "cpu",
        *,
        init: Restorer | None = None,
        ynet: Path | None = None,
    ) -> None:
        check_device(device)
        self.settings, self.device, self.ynet, self.done = settings, device, ynet, 0
        self.material, self.held_out = material.part(False, "cpu"), material.part(True, "cpu")
        self.fine_tuning = init is not None
        with torch.random.fork_rng([]):
            torch.manual_seed(settings.seed)
            self.network = (init or Restorer()).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimiser = Optimiser(self.network)
        self.pools = {
            reduction: collections.deque[Example](
                maxlen=POOL * REDUCTIONS.count(reduction) // len(REDUCTIONS)
            )
            for reduction in SIDES
        }
        self._validation: list[Example] = []

    def _restore(self, images: Tensor, reduction: int) -> Tensor:
        given = planes(images, reduction).contiguous(memory_format=torch.channels_last)
        with torch.autocast(
            self.device, torch.bfloat16, enabled=self.settings.bfloat16 and torch.is_grad_enabled()
        ):
            output = self.network(given)
        return restored(images, output.float().contiguous())

    def round(self) -> Tensor:
        """Take the next `ROUND` steps, and return the last one's loss."""
        settings, number = self.settings, self.done // ROUND
        chance = random.Random(settings.seed * 1_000_003 + number)
        wanted = 1 if self.pools[1] else min(FIRST_SCENES, -(-settings.steps // ROUND))
        for k in range(number, number + wanted):
            reduction = REDUCTIONS[k % len(REDUCTIONS)] if self.pools[1] else 1
            self.pools[reduction].append(example(self.material, chance.getrandbits(62), reduction, self.ynet))
        for _ in range(ROUND):
            reduction = chance.choice([r for r in REDUCTIONS if self.pools[r]])
            scenes = chance.choices(self.pools[reduction], k=math.ceil(settings.batch / reduction))
            batch = torch.stack([_crop(scene, reduction, chance) for scene in scenes])
            batch = batch.to(self.device, torch.float32)
            progress = min(self.done / settings.steps, 1)
            self.optimiser.set_rate(settings.rate * min(progress * 100 + 0.05, 1, 1.3 * (1 - progress)))
            value = loss(
                self._restore(batch[:, :5], reduction), batch[:, 0], batch[:, 5], batch[:, 6], 2 * progress**2
            )
            self.network.zero_grad()
            value.backward()
            with torch.autocast(self.device, torch.bfloat16, enabled=settings.bfloat16):
                self.optimiser.step()
            self.done += 1
        return value.detach()

    @torch.no_grad()
    def validate(self, count: int = 32) -> dict[str, float]:
        """Return the mean and the least gain in PSNR, on fixed scenes made from the held-out material."""
        self._validation += [
            example(self.held_out, k, 1, self.ynet) for k in range(len(self._validation), count)
        ]
        gains = []
        for scene in self._validation:
            images = scene.images[None].to(self.device, torch.float32)
            both = torch.cat([images[:, 0], self._restore(images[:, :5], 1)])
            before, after = (both - images[:, 5]).square().mean((1, 2, 3)).add(LEAST_ERROR).tolist()
            gains.append(10 * math.log10(before / after))
        return {"mean gain": sum(gains) / len(gains), "least gain": min(gains)}

    def checkpoint(self) -> Checkpoint:
        """Return what `resume` needs. The pool is not in it, and is filled anew."""
        return Checkpoint(
            format=CHECKPOINT_FORMAT,
            settings={"network": "restoration"} | dataclasses.asdict(self.settings),
            done=self.done,
            weights=self.network.state_dict(),
            optimiser=self.optimiser.state_dict(),
        )

    def resume(self, checkpoint: Checkpoint) -> None:
        """Go on from a `checkpoint`."""
        known = isinstance(checkpoint, dict) and checkpoint.get("format") == CHECKPOINT_FORMAT
        if not known or checkpoint["settings"].get("network") != "restoration":
            raise ValueError(f"the checkpoint is not a restoration network's, in format {CHECKPOINT_FORMAT}")
        self.network.load_state_dict(checkpoint["weights"])
        self.optimiser.load_state_dict(checkpoint["optimiser"])
        self.done = checkpoint["done"]
