"""The arguments that `mfif train` and `mfif synthesize` share."""

import random
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mfif.io import imread, list_images

if TYPE_CHECKING:
    from mfif.models.training.material import Material

MOST_PICTURES = 5000  # Each takes 0.8 MB of memory.
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

photos = click.argument("photos", type=_FOLDER)
mattes = click.option(
    "--mattes", type=_FOLDER, help="A folder of silhouettes, white on black, to use as shapes."
)
seed = click.option("--seed", type=click.IntRange(0, 2**32), default=0, help="Decides every random choice.")


def load(photos: Path, mattes: Path | None) -> "Material":
    """Read the pictures in both folders and their subfolders; of very many, a fixed sample."""
    from mfif.models.training.material import Material

    def pictures(folder: Path) -> list[Path]:
        paths = list_images(folder, recursive=True)
        if not paths:
            raise ValueError(f"{folder} holds no image files")
        return paths if len(paths) <= MOST_PICTURES else random.Random(0).sample(paths, MOST_PICTURES)

    return Material.of(map(imread, pictures(photos)), map(imread, pictures(mattes) if mattes else []))
