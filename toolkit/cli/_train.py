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
    from mfif.models.training.restorer_loop import Trainer as RestorerTrainer

CHECKPOINT_SECONDS = 60
VALIDATION_STEPS = 1000
RATE, FINE_TUNING_RATE = 0.006, 0.0005
ONLY_FOR = {
    "ynet": ("pairs", "size", "distance", "fluorescence", "close_ups", "reuse"),
    "restoration": ("model",),
}


@click.command()
@click.argument("photos", type=material.FOLDER, required=False)
@options.output("The ONNX file to write. The checkpoint lies beside it, and ends in .ckpt.")
@click.option(
    "--network", type=click.Choice(["ynet", "restoration"]), default="ynet", help="Which of the two to train."
)
@click.option("--model", type=options.PATH, help="The Y-Net whose results restoration learns to mend.")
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
    network: str,
    model: Path | None,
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
    """Train a network on scenes simulated from the sharp photographs in the folder PHOTOS.

    With --pairs, PHOTOS may be left out, and the pairs' truths take its place. Every tenth photograph and
    pair is kept out of training, and serves for the PSNR that is reported.
    """
    if photos is None and pairs is None:
        raise click.UsageError("Pass a folder of PHOTOS, --pairs, or both.")
    for name in ONLY_FOR["restoration" if network == "ynet" else "ynet"]:
        if _is_given(name):
            raise click.UsageError(f"--{name.replace('_', '-')} does not go with --network {network}.")
    if init and _is_given("distance"):
        raise click.UsageError("The model of --init has its own distance; leave --distance out.")
    checkpoint = output.with_name(output.name + ".ckpt")
    check_output(output, overwrite=overwrite)
    if checkpoint.exists() and not (resume or overwrite):
        raise FileExistsError(f"{checkpoint} exists; pass --resume to go on from it, or --overwrite")
    from mfif.models.runtime import RESTORER, YNET
    from mfif.models.training import loop, restorer_file, restorer_loop, ynet_file

    settings["rate"] = rate or (FINE_TUNING_RATE if init else RATE)
    saved = _read(checkpoint) if resume else None
    start = None if init is None else Path(init)
    if init == "shipped":
        start = YNET if network == "ynet" else RESTORER
    if network == "ynet":
        chosen, ynet = loop.Settings(**settings), ynet_file.load_ynet(start) if start else None
        examples = material.load_pairs(pairs) if pairs else None
        trainer = loop.Trainer(
            material.load(photos, mattes, examples), chosen, device, init=ynet, examples=examples
        )
        _run(trainer, saved, checkpoint, quiet)
        with atomic_write(output) as draft:
            ynet_file.save_ynet(trainer.network, draft)
        return
    own = restorer_loop.Settings(**{name: x for name, x in settings.items() if name not in ONLY_FOR["ynet"]})
    restorer = restorer_file.load_restorer(start) if start else None
    mender = restorer_loop.Trainer(material.load(photos, mattes), own, device, init=restorer, ynet=model)
    _run(mender, saved, checkpoint, quiet)
    with atomic_write(output) as draft:
        restorer_file.save_restorer(mender.network, draft)


def _is_given(option: str) -> bool:
    return click.get_current_context().get_parameter_source(option) is not ParameterSource.DEFAULT


def _read(checkpoint: Path) -> "Checkpoint":
    import torch

    try:
        return torch.load(checkpoint, "cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError) as error:
        raise ValueError(f"{checkpoint} is not a checkpoint that `mfif train` wrote") from error


def _run(
    trainer: "Trainer | RestorerTrainer", saved: "Checkpoint | None", checkpoint: Path, quiet: bool
) -> None:
    """Take the remaining steps, with a checkpoint every minute and at the end."""
    import torch
    from tqdm import tqdm

    def scores() -> str:
        return ", ".join(f"{name} {score:.2f} dB" for name, score in trainer.validate().items())

    if saved is not None:
        trainer.resume(saved)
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
