"""The training loop.

Training goes in rounds. Half of each batch is fresh pairs. The other half is stacks that the network folds
frame by frame over the round, so it learns from its own composites, as it will meet them in use.
"""

import dataclasses
import functools
from typing import NotRequired, TypedDict

import torch
from torch import Tensor

from mfif.models.graph import STRIDE
from mfif.models.training.auxiliary_loss import AuxiliaryLoss
from mfif.models.training.batches import Batch
from mfif.models.training.cuda_graph import GraphedStep
from mfif.models.training.examples import Examples
from mfif.models.training.layers import Distance
from mfif.models.training.loss import loss, preference, psnr
from mfif.models.training.material import Material
from mfif.models.training.network import YNet, planes
from mfif.models.training.optimiser import Optimiser, OptimiserState
from mfif.models.training.sampler import Sampler
from mfif.models.training.scenes import CLOSE_UPS, FLUORESCENCE, render

CHECKPOINT_FORMAT = 2
ADJUSTABLE = "steps", "fluorescence", "close_ups", "reuse", "bfloat16"  # When a run is resumed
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
    close_ups: float = CLOSE_UPS
    reuse: int = 1
    """How many rounds each rendered scene serves in."""
    bfloat16: bool = False
    """Whether a CPU computes in bfloat16, as a GPU always does."""

    def __post_init__(self) -> None:
        if self.size < 3 * STRIDE or self.size % STRIDE:
            raise ValueError(f"size is {self.size}; pass a multiple of {STRIDE}, and at least {3 * STRIDE}")
        if self.steps < 1 or self.batch < 2:
            raise ValueError(f"steps is {self.steps} and batch {self.batch}; pass at least 1 and 2")


class Checkpoint(TypedDict):
    """What `Trainer.resume` needs, for `torch.save`."""

    format: int
    settings: dict[str, object]
    done: int
    fine_tuning: NotRequired[bool]
    weights: dict[str, Tensor]
    optimiser: OptimiserState


def _surroundings(sampler: Sampler) -> tuple[Tensor, Tensor, Tensor]:
    """Draw how the rest of a larger image would move a crop's levels: a gain, a least spread, an offset."""
    sparse = sampler.chance(0.18)  # The rest is empty, so the crop's contrast is far above the spread.
    gain = torch.where(sparse, sampler.log_uniform(1.5, 12), sampler.log_uniform(0.5, 1.5))
    least = torch.where(~sparse & sampler.chance(0.55), sampler.uniform(0.03, 0.25), 3e-3)
    return gain, least, sampler.normal(3, 1, 1) * 0.3 + sampler.normal(1, 1, 1) * 0.7


def _logit(
    network: YNet,
    a: Tensor,
    b: Tensor,
    reduction: int,
    surroundings: tuple[Tensor, ...] = (),
    bfloat16: bool = False,
) -> Tensor:
    """Run the network on captured frames."""
    gain, least, offset = surroundings or a.new_tensor([1, 1e-3, 0])
    samples = torch.stack([a[..., ::3, ::3], b[..., ::3, ::3]])
    centres = samples.mean((3, 4), keepdim=True)
    spread = (samples - centres).abs().mean((2, 3, 4), keepdim=True).amax(0).div(gain).clamp(min=least)
    centre = centres.mean(0) + offset * spread
    inputs = [
        planes(x, centre, spread, reduction).contiguous(memory_format=torch.channels_last) for x in (a, b)
    ]
    with torch.autocast(a.device.type, torch.bfloat16, enabled=a.is_cuda or bfloat16, cache_enabled=False):
        logit = network(*inputs)
    return logit if reduction == 1 else torch.nn.functional.interpolate(logit, a.shape[2:], mode="bilinear")


def check_device(device: str) -> None:
    """Raise unless PyTorch can train there."""
    if device == "cuda" and not torch.cuda.is_available():
        raise RuntimeError("PyTorch finds no GPU; install a CUDA build of it, or train on the CPU")


class Trainer:
    """Trains a `network` a round at a time. The same settings, material and device give the same scenes.

    It fine-tunes `init` if that is given, and takes the pairs of each batch from any `examples`.
    """

    def __init__(
        self,
        material: Material,
        settings: Settings,
        device: str = "cpu",
        *,
        init: YNet | None = None,
        examples: Examples | None = None,
    ) -> None:
        check_device(device)
        if init is not None:
            settings = dataclasses.replace(settings, distance=init.head.distance)
        self.examples = examples
        self.settings, self.device, self.done = settings, device, 0
        self.material, self.held_out = material.part(False, device), material.part(True, device)
        with torch.random.fork_rng([]):
            torch.manual_seed(settings.seed)
            self.network, self.auxiliary = (
                init or YNet(settings.distance),
                AuxiliaryLoss(),
            )
        self.fine_tuning = init is not None
        self.learners = torch.nn.ModuleDict({"network": self.network, "auxiliary": self.auxiliary}).to(device)
        self.optimiser = Optimiser(self.learners)
        self.steps: dict[tuple[int, int], GraphedStep] = {}
        self.rendered: dict[tuple[int, int], tuple[int, Batch, Batch]] = {}

    def _step(
        self, reduction: int, a: Tensor, b: Tensor, target: Tensor, *surroundings: Tensor
    ) -> tuple[Tensor, ...]:
        truth, emphasis = target.split(3, 1)
        right = preference(a[:, 3:], b[:, 3:], truth)
        arguments = self.network, a[:, :3], b[:, :3], reduction, surroundings, self.settings.bfloat16
        if self.fine_tuning:  # A trained network's coarse levels are at work already.
            logit, extra = _logit(*arguments), 0
        else:
            with self.auxiliary.watching(self.network):
                logit = _logit(*arguments)
            extra = self.auxiliary(right)
        value = loss(logit, right, a[:, 3:], b[:, 3:], truth, emphasis) + extra
        self.learners.zero_grad()
        value.backward()
        self.optimiser.step()
        return logit.detach(), value.detach()

    def _generator(self, number: int) -> torch.Generator:
        """Seeding each round anew lets a resumed run see the same scenes."""
        return torch.Generator(self.device).manual_seed(self.settings.seed * 1_000_003 + number + 1)

    def _batches(self, number: int, count: int, size: int, reduction: int) -> tuple[Batch, Batch]:
        """Return a round's `count` stacks, and as many pairs for each step.

        Scenes are rendered for one cycle of `REDUCTIONS`, and then varied for `reuse - 1` more.
        """
        settings, (cycle, place) = self.settings, divmod(number, len(REDUCTIONS))
        turn = cycle % settings.reuse
        first, key = number - turn * len(REDUCTIONS), (place if settings.reuse > 1 else 0, size)
        if key not in self.rendered or self.rendered[key][0] != first:
            generator = self._generator(first)
            make = functools.partial(
                render,
                generator,
                self.material,
                magnify=reduction,
                fluorescence=settings.fluorescence,
                close_ups=settings.close_ups,
            )
            deep, wanted = make(count, size, ROUND + 1), count * ROUND // 4
            if self.examples:
                pairs = self.examples.part(False).crops(generator, wanted, size)
            else:
                pairs = Batch.of(generator, make(wanted, size, 2))
            self.rendered[key] = first, Batch.of(generator, deep), pairs
        _, stacks, pairs = self.rendered[key]
        return stacks.varied(turn), pairs.varied(turn).in_four_orientations()

    def round(self) -> Tensor:
        """Take the next `ROUND` steps, and return the last one's loss."""
        settings, number = self.settings, self.done // ROUND
        reduction = REDUCTIONS[number % len(REDUCTIONS)]
        large = self.fine_tuning or reduction > 1 or self.done >= LARGE_FROM * settings.steps
        size = settings.size * (2 if large else 1)
        size, half = size - size % (STRIDE * reduction), max(settings.batch // (6 if large else 2), 1)
        step = self.steps.setdefault((reduction, size), GraphedStep(functools.partial(self._step, reduction)))

        stacks, pairs = self._batches(number, half, size, reduction)
        sampler = Sampler(self._generator(number), 2 * half, size)
        composite, hardness = stacks.frames[:, 0], sampler.sometimes(0.3, 100.0, 1.5)[:half]
        for k, (pair, target) in enumerate(zip(*(x.split(half) for x in pairs), strict=True), 1):
            progress = min(self.done / settings.steps, 1)
            self.optimiser.set_rate(settings.rate * min(progress * 50 + 0.05, 1, 1.3 * (1 - progress)))
            frame = stacks.frames[:, k]
            a, b = torch.cat([composite, pair[:, 0]]), torch.cat([frame, pair[:, 1]])
            logit, value = step(a, b, torch.cat([stacks.target, target]), *_surroundings(sampler))
            composite = torch.lerp(composite, frame, (logit[:half] * hardness).sigmoid())
            self.done += 1
        return value

    @torch.no_grad()
    def validate(self, count: int = 16) -> dict[str, float]:
        """Return the mean PSNR on fixed pairs and stacks made from the held-out material."""
        generator, size = torch.Generator(self.device), 2 * self.settings.size
        batches = {
            name: Batch.of(generator, render(generator.manual_seed(0), self.held_out, count, size, length))
            for name, length in (("pairs", 2), ("stacks", ROUND + 1))
        }
        if self.examples:
            batches["own pairs"] = self.examples.part(True).crops(generator.manual_seed(0), 4 * count, size)
        scores = {}
        for name, batch in batches.items():
            composite, *frames = batch.frames.unbind(1)
            for frame in frames:
                weight = _logit(self.network, composite[:, :3], frame[:, :3], 1).sigmoid()
                composite = torch.lerp(composite, frame, weight)
            scores[name] = psnr(composite[:, 3:6], batch.target[:, :3]).mean().item()
        return scores

    def checkpoint(self) -> Checkpoint:
        """Return the state of the run."""
        return Checkpoint(
            format=CHECKPOINT_FORMAT,
            settings=dataclasses.asdict(self.settings),
            done=self.done,
            fine_tuning=self.fine_tuning,
            weights=self.learners.state_dict(),
            optimiser=self.optimiser.state_dict(),
        )

    def resume(self, checkpoint: Checkpoint) -> None:
        """Go on from a `checkpoint`. Only the `ADJUSTABLE` settings may differ from its own."""
        if not isinstance(checkpoint, dict) or checkpoint.get("format") not in (1, CHECKPOINT_FORMAT):
            raise ValueError(f"the checkpoint is not in mfif's format 1 or {CHECKPOINT_FORMAT}")
        if "network" in checkpoint["settings"]:
            raise ValueError("the checkpoint is a restoration network's; pass --network restoration")
        for name, then in checkpoint["settings"].items():
            if name not in ADJUSTABLE and then != (now := getattr(self.settings, name)):
                raise ValueError(f"the checkpoint was made with {name} {then}, not {now}; pass the same")
        # Format 1 has another name for the auxiliary loss, and no fine-tuning.
        weights = {key.replace("coach.", "auxiliary."): x for key, x in checkpoint["weights"].items()}
        self.learners.load_state_dict(weights)
        self.optimiser.load_state_dict(checkpoint["optimiser"])
        self.done, self.fine_tuning = checkpoint["done"], checkpoint.get("fine_tuning", False)
