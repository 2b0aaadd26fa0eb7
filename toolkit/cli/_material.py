"""The arguments that `mfif train`, `mfif ablate` and `mfif synthesize` share."""

import random
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mfif.io import imread, list_images

if TYPE_CHECKING:
    from mfif.kernels.runtime.arrays import Array
    from mfif.models.training.examples import Examples
    from mfif.models.training.material import Material

MOST_PICTURES = 5000  # Each takes 0.8 MB of memory.
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

photos = click.argument("photos", type=FOLDER)
mattes = click.option(
    "--mattes", type=FOLDER, help="A folder of silhouettes, white on black, to use as shapes."
)
batch = click.option("--batch", type=click.IntRange(min=2), default=12, help="Pairs in a step.")
size = click.option(
    "--size", default=96, help="The side of a crop, a multiple of 16. It doubles late in the run."
)
bfloat16 = click.option(
    "--bfloat16", is_flag=True, help="Faster on a CPU with AVX-512 BF16. A GPU always uses it."
)
seed = click.option("--seed", type=click.IntRange(0, 2**32), default=0, help="Decides every random choice.")


def load(photos: Path | None, mattes: Path | None, examples: "Examples | None" = None) -> "Material":
    """Read the pictures in both folders and their subfolders; of very many, a fixed sample.

    Without `photos`, the truths of the `examples` are the photographs.
    """
    from mfif.models.training.material import Material

    def pictures(folder: Path) -> list[Path]:
        paths = list_images(folder, recursive=True)
        if not paths:
            raise ValueError(f"{folder} holds no image files")
        return paths if len(paths) <= MOST_PICTURES else random.Random(0).sample(paths, MOST_PICTURES)

    sharp = map(imread, pictures(photos)) if photos else examples.truths() if examples else []
    return Material.of(sharp, map(imread, pictures(mattes) if mattes else []))


def load_pairs(folder: Path) -> "Examples":
    """Read scenes with their truth, in any layout that `mfif compare` reads."""
    from mfif.comparison import find_scenes
    from mfif.comparison import scene as reading
    from mfif.models.training.examples import Examples

    def pixels(scene: reading.Scene) -> tuple[str, list["Array"], "Array"]:
        if scene.truth is None:
            raise ValueError(f"scene {scene.name} in {folder} has no truth; add one, as in 01_truth.png")
        frames = [frame for _, frame in reading.load_sources(scene.sources)]
        return scene.name, frames, reading.load(scene.truth, "truth")[1]

    return Examples.of(map(pixels, find_scenes(folder)[0]))
