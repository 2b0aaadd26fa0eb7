"""`mfif train`."""

import pickle
import time
from pathlib import Path
from typing import Any

import click

from mfif.cli import _material as material
from mfif.cli import _options as options
from mfif.io import atomic_write, check_output

CHECKPOINT_SECONDS = 60


@click.command()
@material.photos
@options.output("The ONNX file to write. The checkpoint lies beside it, and ends in .ckpt.")
@material.mattes
@click.option(
    "--init",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Fine-tune this ONNX file, in place of random weights.",
)
@click.option("--steps", type=click.IntRange(min=1), default=8000, help="Updates of the weights.")
@click.option("--batch", type=click.IntRange(min=2), default=12, help="Pairs in a step.")
@click.option("--size", default=96, help="The side of a crop, a multiple of 48. It doubles late in the run.")
@click.option("--rate", type=click.FloatRange(0, 1, min_open=True), default=0.006, help="The learning rate.")
@click.option(
    "--distance",
    type=click.Choice(["wang", "gastal", "none"]),
    default="wang",
    help="Of the edge-aware layers: equation 17, Gastal and Oliveira's, or no filtering.",
)
@click.option("--fluorescence", type=click.FloatRange(0, 1), default=0.125, help="The share of such scenes.")
@click.option("--close-ups", type=click.FloatRange(0, 1), default=0.4, help="Their share of the stacks.")
@click.option("--reuse", type=click.IntRange(min=1), default=1, help="Times that each scene is trained on.")
@click.option(
    "--bfloat16", is_flag=True, help="Compute in bfloat16 on the CPU, which pays with AVX-512 BF16."
)
@material.seed
@options.device
@click.option(
    "--resume", is_flag=True, help="Go on from the checkpoint. Only --steps and --fluorescence may differ."
)
@options.overwrite
@options.quiet
def command(
    photos: Path,
    output: Path,
    mattes: Path | None,
    init: Path | None,
    device: str,
    resume: bool,
    overwrite: bool,
    quiet: bool,
    **settings: Any,
) -> None:
    """Train a Y-Net on scenes simulated from the sharp photographs in the folder PHOTOS.

    Every tenth photograph is kept out of training, and serves for the PSNR that is reported.
    """
    checkpoint = output.with_name(output.name + ".ckpt")
    check_output(output, overwrite=overwrite)
    if checkpoint.exists() and not (resume or overwrite):
        raise FileExistsError(f"{checkpoint} exists; pass --resume to go on from it, or --overwrite")
    from mfif.models.training.export import export  # isort: skip (this names the extra if it is missing)
    import torch
    from tqdm import tqdm

    from mfif.models.training.loop import ROUND, Settings, Trainer

    chosen = Settings(**settings)
    try:
        saved = torch.load(checkpoint, "cpu", weights_only=True) if resume else None
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError) as error:
        raise ValueError(f"{checkpoint} is not a checkpoint that `mfif train` wrote") from error
    trainer = Trainer(material.load(photos, mattes), chosen, device, init=init)
    if resume:
        trainer.resume(saved)
    due = time.monotonic() + CHECKPOINT_SECONDS
    with tqdm(total=chosen.steps, initial=trainer.done, unit="step", mininterval=1, disable=quiet) as bar:
        while trainer.done < chosen.steps:
            trainer.round()
            bar.update(min(ROUND, chosen.steps - bar.n))
            if time.monotonic() > due or trainer.done >= chosen.steps:
                with atomic_write(checkpoint) as draft, draft.open("wb") as file:
                    torch.save(trainer.checkpoint(), file)
                bar.set_postfix({name: f"{score:.2f} dB" for name, score in trainer.validate().items()})
                due = time.monotonic() + CHECKPOINT_SECONDS
    with atomic_write(output) as draft:
        draft.write_bytes(export(trainer.network))
