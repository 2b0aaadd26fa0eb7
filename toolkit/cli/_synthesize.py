"""`mfif synthesize`."""

import string
from pathlib import Path

import click

from mfif.cli import _material as material
from mfif.cli import _options as options
from mfif.io import check_output, imwrite


@click.command()
@material.photos
@options.output("The folder to write to.")
@material.mattes
@click.option("--count", type=click.IntRange(min=1), default=100, help="Scenes to make.")
@click.option("--frames", type=click.IntRange(2, 26), default=2, help="Frames in a scene.")
@click.option(
    "--size", type=click.IntRange(32, 2048), default=384, help="The side of a frame, a multiple of 16."
)
@material.seed
@options.overwrite
@options.quiet
def command(
    photos: Path,
    output: Path,
    mattes: Path | None,
    count: int,
    frames: int,
    size: int,
    seed: int,
    overwrite: bool,
    quiet: bool,
) -> None:
    """Simulate scenes from the sharp photographs in the folder PHOTOS, as training does.

    A scene is NNN_a.png, NNN_b.png and so on, with NNN_truth.png; `mfif compare` reads that layout.
    masks/NNN.png holds the number of the frame that is best in focus, scaled so that the last is white.
    """
    from mfif.models.training.dataset import simulate

    if size % 16:
        raise ValueError(f"size is {size}; pass a multiple of 16")
    parts = [*string.ascii_lowercase[:frames], "truth"]
    stems = [f"{number:0{max(len(str(count)), 3)}}" for number in range(1, count + 1)]
    names = [
        [*(output / f"{stem}_{part}.png" for part in parts), output / "masks" / f"{stem}.png"]
        for stem in stems
    ]
    source = material.load(photos, mattes)
    (output / "masks").mkdir(parents=True, exist_ok=True)
    for path in (path for paths in names for path in paths):
        check_output(path, overwrite=overwrite)
    with options.progress(count, "scene", quiet) as advance:
        for paths, scene in zip(names, simulate(source, size, frames, seed), strict=False):
            mask = scene.index * (255 // (frames - 1))
            for path, image in zip(paths, (*scene.frames, scene.truth, mask), strict=True):
                imwrite(path, image)
            advance()
