"""Draws the galleries of filters.md from scikit-image's samples: NASA's portrait, and a CC0 cup of coffee."""

import io
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

import mfif

HERE = Path(__file__).parent


def gallery(task: str, photo: np.ndarray, inputs: list[str], insets: list[tuple[int, int, int]]) -> None:
    pictures = mfif.compare_filters({"photo": photo}, task=task, insets=[]).pictures["photo"]
    files = {name: pictures["Sources"][name] for name in inputs} | pictures["Results"]
    images = {name: np.asarray(Image.open(io.BytesIO(file))) for name, file in files.items()}
    figure = mfif.plot.insets(images, insets, corners=["lower left"])
    figure.savefig(HERE / f"filters-{task}.jpg", dpi=95, pil_kwargs={"quality": 82})


gallery("edges", skimage.data.astronaut()[20:276, 100:356], ["input"], [(70, 50, 44)])
gallery("refine", skimage.data.coffee()[20:276, 100:356], ["guide", "input"], [])
