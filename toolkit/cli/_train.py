"""`mfif train`."""

import pickle
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from mfif.cli import _material as material
from mfif.cli import _options as options
from mfif.io import atomic_write, check_output

if TYPE_CHECKING:
    from mfif.models.training.loop import Checkpoint, Trainer

CHECKPOINT_SECONDS = 60
VALIDATION_STEPS = 1000
RATE, FINE_TUNING_RATE = 0.006, 0.0005


@click.command()
@click.argument("photos", type=material.FOLDER, required=False)
@options.output("The ONNX file to write. The checkpoint lies beside it, and ends in .ckpt.")
@material.mattes
@click.option(
    "--pairs", type=material.FOLDER, help="Also learn from real pairs: 01_a, 01_b, 01_truth and so on."
)
@click.option("--init", metavar="MODEL", help="Fine-tune this ONNX file, or with 'shipped' mfif's own.")
@click.option("--steps", type=click.IntRange(min=1), default=8000, help="Updates of the weights.")
@material.batch
@material.size
@click.option(
    "--rate",
    type=click.FloatRange(0, 1, min_open=True),
    help=f"The learning rate; by default {RATE}, or with --init {FINE_TUNING_RATE}.",
)
@click.option(
    "--distance",
    type=click.Choice(["wang", "gastal", "none"]),
    default="wang",
    help="Of the edge-aware layers: equation 17, Gastal and Oliveira's, or no filtering.",
)
@click.option("--fluorescence", type=click.FloatRange(0, 1), default=0.125, help="The share of such scenes.")
@click.option("--close-ups", type=click.FloatRange(0, 1), default=0.4, help="Their share of the stacks.")
@click.option("--reuse", type=click.IntRange(min=1), default=1, help="Times that each scene is trained on.")
@material.bfloat16
@material.seed
@options.device
@click.option("--resume", is_flag=True, help="Go on from the checkpoint. Repeat the first run's options.")
@options.overwrite
@options.quiet
def command(
    photos: Path | None,
    output: Path,
    mattes: Path | None,
    pairs: Path | None,
    init: str | None,
    rate: float | None,
    device: str,
    resume: bool,
    overwrite: bool,
    quiet: bool,
    **settings: Any,
) -> None:
    """Train a Y-Net on scenes simulated from the sharp photographs in the folder PHOTOS.

    With --pairs, PHOTOS may be left out, and the pairs' truths take its place. Every tenth photograph and
    pair is kept out of training, and serves for the PSNR that is reported.
    """
    if photos is None and pairs is None:
        raise click.UsageError("Pass a folder of PHOTOS, --pairs, or both.")
    if init and click.get_current_context().get_parameter_source("distance") is not ParameterSource.DEFAULT:
        raise click.UsageError("The model of --init has its own distance; leave --distance out.")
    checkpoint = output.with_name(output.name + ".ckpt")
    check_output(output, overwrite=overwrite)
    if checkpoint.exists() and not (resume or overwrite):
        raise FileExistsError(f"{checkpoint} exists; pass --resume to go on from it, or --overwrite")
    from mfif.models.runtime import YNET
    from mfif.models.training.loop import Settings, Trainer
    from mfif.models.training.ynet_file import load_ynet, save_ynet

    chosen = Settings(rate=rate or (FINE_TUNING_RATE if init else RATE), **settings)
    saved = _read(checkpoint) if resume else None
    start = load_ynet(YNET if init == "shipped" else Path(init)) if init else None
    examples = material.load_pairs(pairs) if pairs else None
    trainer = Trainer(material.load(photos, mattes, examples), chosen, device, init=start, examples=examples)
    if saved is not None:
        trainer.resume(saved)
    _run(trainer, checkpoint, quiet)
    with atomic_write(output) as draft:
        save_ynet(trainer.network, draft)


def _read(checkpoint: Path) -> "Checkpoint":
    import torch

    try:
        return torch.load(checkpoint, "cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError) as error:
        raise ValueError(f"{checkpoint} is not a checkpoint that `mfif train` wrote") from error


def _run(trainer: "Trainer", checkpoint: Path, quiet: bool) -> None:
    """Take the remaining steps, with a checkpoint every minute and at the end."""
    import torch
    from tqdm import tqdm

    def scores() -> str:
        return ", ".join(f"{name} {score:.2f} dB" for name, score in trainer.validate().items())

    steps, due = trainer.settings.steps, time.monotonic() + CHECKPOINT_SECONDS
    if trainer.fine_tuning and not quiet:
        click.echo(f"Before: {scores()}", err=True)
    with tqdm(total=steps, initial=trainer.done, unit="step", mininterval=1, disable=quiet) as bar:
        while trainer.done < steps:
            trainer.round()
            bar.update(min(trainer.done, steps) - bar.n)
            if time.monotonic() > due or trainer.done >= steps:
                with atomic_write(checkpoint) as draft, draft.open("wb") as file:
                    torch.save(trainer.checkpoint(), file)
                due = time.monotonic() + CHECKPOINT_SECONDS
            if not quiet and (trainer.done % VALIDATION_STEPS == 0 or trainer.done >= steps):
                bar.set_postfix_str(scores())
