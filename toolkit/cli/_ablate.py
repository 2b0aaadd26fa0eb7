"""`mfif ablate`."""

from pathlib import Path

import click

from mfif.cli import _material as material
from mfif.cli import _options as options
from mfif.io import atomic_write, check_output


@click.command()
@material.photos
@options.output("The folder for the models, and for the table as ablation.md.")
@material.mattes
@click.option("--steps", type=click.IntRange(min=1), default=800, help="Updates of each model's weights.")
@click.option("--seeds", type=click.IntRange(min=1), default=3, help="Models of each variant.")
@material.batch
@material.size
@material.bfloat16
@click.option(
    "--count", type=click.IntRange(min=1), default=48, help="Pairs to score on, and a fourth as many stacks."
)
@options.device
@options.overwrite
@options.quiet
def command(
    photos: Path,
    output: Path,
    mattes: Path | None,
    steps: int,
    seeds: int,
    batch: int,
    size: int,
    bfloat16: bool,
    count: int,
    device: str,
    overwrite: bool,
    quiet: bool,
) -> None:
    """Measure what the edge-aware layers are worth, on scenes from the sharp photographs in PHOTOS.

    Trains Y-Net with equation 17, with Gastal and Oliveira's distance and without filtering, and scores
    each on every tenth photograph, which training leaves out.
    """
    from mfif.models.training import ablation
    from mfif.models.training.loop import ROUND, Settings, Trainer
    from mfif.models.training.ynet_file import save_ynet

    runs = {
        output / f"{distance}-{seed}.onnx": Settings(
            steps, batch, size, seed=seed, distance=distance, bfloat16=bfloat16
        )
        for distance in ablation.LABELS
        for seed in range(seeds)
    }
    source, rounds = material.load(photos, mattes), -(-steps // ROUND)
    output.mkdir(parents=True, exist_ok=True)
    for path in *runs, output / "ablation.md":
        check_output(path, overwrite=overwrite)
    with options.progress(len(runs) * rounds, "round", quiet) as advance:
        for path, settings in runs.items():
            trainer = Trainer(source, settings, device)
            for _ in range(rounds):
                trainer.round()
                advance()
            with atomic_write(path) as draft:
                save_ynet(trainer.network, draft)
    models = {name: [path for path in runs if runs[path].distance == name] for name in ablation.LABELS}
    table = ablation.table(models, *ablation.held_out_scenes(source, count, 4 * size))
    with atomic_write(output / "ablation.md") as draft:
        draft.write_text(table + "\n", "utf-8")
    click.echo(table)
