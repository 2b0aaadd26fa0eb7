"""The training loop.

Training goes in rounds. Half of each batch is fresh pairs. The other half is stacks that the network folds
frame by frame over the round, so it learns from its own composites, as it will meet them in use.
"""

import dataclasses
import functools
from typing import Any

import torch
from torch import Tensor

from mfif.models.graph import STRIDE
from mfif.models.training.camera import capture
from mfif.models.training.coach import Coach
from mfif.models.training.layers import Distance
from mfif.models.training.loss import loss, psnr, verdict
from mfif.models.training.material import Material
from mfif.models.training.network import YNet, planes
from mfif.models.training.optimiser import Optimiser
from mfif.models.training.replay import Replayed
from mfif.models.training.sampler import Dice
from mfif.models.training.scenes import FLUORESCENCE, Scenes, render

CHECKPOINT_FORMAT = 1
ROUND = 8  # Steps in a round
REDUCTIONS = 1, 1, 1, 2, 1, 1, 1, 4, 1, 1, 1, 2, 1, 1, 1, 3  # One a round, in turn
LARGE_FROM = 0.4  # The share of the steps after which crops double in size


@dataclasses.dataclass(frozen=True)
class Settings:
    """Everything that decides the weights, apart from the material."""

    steps: int = 8000
    batch: int = 12
    size: int = 96
    rate: float = 0.006
    seed: int = 0
    distance: Distance = "wang"
    fluorescence: float = FLUORESCENCE

    def __post_init__(self) -> None:
        if self.size < 1 or self.size % (3 * STRIDE):
            raise ValueError(f"size is {self.size}; pass a multiple of {3 * STRIDE}")
        if self.steps < 1 or self.batch < 2:
            raise ValueError(f"steps is {self.steps} and batch {self.batch}; pass at least 1 and 2")


def _frames(generator: torch.Generator, scenes: Scenes) -> Tensor:
    """Return (N, F, 7, S, S): each frame as captured, then as `loss` takes it."""
    return torch.cat([capture(generator, scenes.ideal), scenes.plain, scenes.radii], 2)


def _surroundings(dice: Dice) -> tuple[Tensor, Tensor, Tensor]:
    """Draw how the rest of a larger image would move a crop's levels: a gain, a least spread, an offset."""
    sparse = dice.chance(0.18)  # The rest is empty, so the crop's contrast is far above the spread.
    gain = torch.where(sparse, dice.log_uniform(1.5, 12), dice.log_uniform(0.5, 1.5))
    least = torch.where(~sparse & dice.chance(0.55), dice.uniform(0.03, 0.25), 3e-3)
    return gain, least, dice.normal(3, 1, 1) * 0.3 + dice.normal(1, 1, 1) * 0.7


def _logit(network: YNet, a: Tensor, b: Tensor, reduction: int, surroundings: Any = (1, 1e-3, 0)) -> Tensor:
    """Run the network on captured frames."""
    gain, least, offset = surroundings
    samples = torch.stack([a[..., ::3, ::3], b[..., ::3, ::3]])
    centres = samples.mean((3, 4), keepdim=True)
    spread = (samples - centres).abs().mean((2, 3, 4), keepdim=True).amax(0).div(gain).clamp(min=least)
    centre = centres.mean(0) + offset * spread
    inputs = [
        planes(x, centre, spread, reduction).contiguous(memory_format=torch.channels_last) for x in (a, b)
    ]
    with torch.autocast("cuda", torch.bfloat16, enabled=a.is_cuda, cache_enabled=False):
        logit = network(*inputs)
    return logit if reduction == 1 else torch.nn.functional.interpolate(logit, a.shape[2:], mode="bilinear")


class Trainer:
    """Trains a `network` a round at a time. The same settings, material and device give the same scenes."""

    def __init__(self, material: Material, settings: Settings, device: str = "cpu") -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise RuntimeError("PyTorch finds no GPU; install a CUDA build of it, or train on the CPU")
        self.settings, self.device, self.done = settings, device, 0
        self.material, self.held_out = material.part(False, device), material.part(True, device)
        with torch.random.fork_rng([]):
            torch.manual_seed(settings.seed)
            self.network, self.coach = YNet(settings.distance), Coach()
        self.learners = torch.nn.ModuleDict({"network": self.network, "coach": self.coach}).to(device)
        self.optimiser = Optimiser(self.learners)
        self.steps: dict[tuple[int, int], Replayed] = {}

    def _step(self, reduction: int, a: Tensor, b: Tensor, truth: Tensor, *surroundings: Tensor) -> Any:
        with self.coach.watching(self.network):
            logit = _logit(self.network, a[:, :3], b[:, :3], reduction, surroundings)
        right = verdict(a[:, 3:], b[:, 3:], truth)
        value = loss(logit, right, a[:, 3:], b[:, 3:], truth) + self.coach(right)
        self.learners.zero_grad()
        value.backward()
        self.optimiser.step()
        return logit.detach(), value.detach()

    def round(self) -> Tensor:
        """Take the next `ROUND` steps, and return the last one's loss."""
        settings, number = self.settings, self.done // ROUND
        # Seeding each round anew lets a resumed run see the same scenes.
        generator = torch.Generator(self.device).manual_seed(settings.seed * 1_000_003 + number + 1)
        reduction = REDUCTIONS[number % len(REDUCTIONS)]
        large = reduction > 1 or self.done >= LARGE_FROM * settings.steps
        size = settings.size * (2 if large else 1)
        size, half = size - size % (STRIDE * reduction), max(settings.batch // (6 if large else 2), 1)
        step = self.steps.setdefault((reduction, size), Replayed(functools.partial(self._step, reduction)))

        stacks = render(generator, self.material, half, size, ROUND + 1, reduction, settings.fluorescence)
        pairs = render(generator, self.material, half * ROUND // 4, size, 2, reduction, settings.fluorescence)
        stack, dice = _frames(generator, stacks), Dice(generator, 2 * half, size)
        # Rendering is the slow part, so a pair serves in four orientations, with another camera each time.
        turned = Scenes(*(torch.cat([x, x.mT, x.flip(-1), x.mT.flip(-2)]) for x in pairs))
        fresh = zip(_frames(generator, turned).split(half), turned.truth.split(half), strict=True)
        composite, hardness = stack[:, 0], dice.sometimes(0.3, 100.0, 1.5)[:half]
        for k, (pair, truth) in enumerate(fresh, 1):
            progress = min(self.done / settings.steps, 1)
            self.optimiser.set_rate(settings.rate * min(progress * 50 + 0.05, 1, 1.3 * (1 - progress)))
            a, b = torch.cat([composite, pair[:, 0]]), torch.cat([stack[:, k], pair[:, 1]])
            logit, value = step(a, b, torch.cat([stacks.truth, truth]), *_surroundings(dice))
            composite = torch.lerp(composite, stack[:, k], (logit[:half] * hardness).sigmoid())
            self.done += 1
        return value

    @torch.no_grad()
    def validate(self, count: int = 16) -> dict[str, float]:
        """Return the mean PSNR on fixed pairs and stacks made from the held-out material."""
        scores = {}
        for name, length in ("pairs", 2), ("stacks", ROUND + 1):
            generator = torch.Generator(self.device).manual_seed(0)
            scenes = render(generator, self.held_out, count, 2 * self.settings.size, length)
            composite, *frames = _frames(generator, scenes).unbind(1)
            for frame in frames:
                weight = _logit(self.network, composite[:, :3], frame[:, :3], 1).sigmoid()
                composite = torch.lerp(composite, frame, weight)
            scores[name] = psnr(composite[:, 3:6], scenes.truth).mean().item()
        return scores

    def checkpoint(self) -> dict[str, Any]:
        """Return what `resume` needs, for `torch.save`."""
        state = {"weights": self.learners.state_dict(), "optimiser": self.optimiser.state_dict()}
        return {
            "format": CHECKPOINT_FORMAT,
            "settings": dataclasses.asdict(self.settings),
            "done": self.done,
        } | state

    def resume(self, checkpoint: Any) -> None:
        """Go on from a `checkpoint`. Only `steps` and `fluorescence` may differ from its settings."""
        if not isinstance(checkpoint, dict) or checkpoint.get("format") != CHECKPOINT_FORMAT:
            raise ValueError(f"the checkpoint is not in mfif's format {CHECKPOINT_FORMAT}")
        for name, then in checkpoint["settings"].items():
            if name not in ("steps", "fluorescence") and then != (now := getattr(self.settings, name)):
                raise ValueError(f"the checkpoint was made with {name} {then}, not {now}; pass the same")
        self.learners.load_state_dict(checkpoint["weights"])
        self.optimiser.load_state_dict(checkpoint["optimiser"])
        self.done = checkpoint["done"]
