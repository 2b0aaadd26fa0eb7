"""Reading and writing a photograph, beside Pillow."""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

from mfif import io
from tests.benchmarks.timing import Case

SIZES = {"520²": (520, 520), "1080p": (1920, 1080), "24 MP": (6000, 4000)}
# The settings that `imwrite` uses
OPTIONS = {"jpg": {"quality": 95, "subsampling": 0}, "png": {"compress_level": 1}, "tif": {}}


def cases():
    photo = Image.fromarray(skimage.data.astronaut())
    with tempfile.TemporaryDirectory() as folder:
        for (size, shape), suffix in itertools.product(SIZES.items(), OPTIONS):
            yield from _pair(np.asarray(photo.resize(shape)), Path(folder, f"a.{suffix}"), f"{suffix} {size}")


def _pair(image, path, name):
    def pillow_read():
        with Image.open(path) as file:
            return np.asarray(file)

    def pillow_write():
        Image.fromarray(image).save(path.with_stem("b"), **OPTIONS[path.suffix[1:]])

    io.imwrite(path, image)
    yield Case(f"imread {name} rgb uint8", lambda: io.imread(path), pillow_read, "Pillow")
    yield Case(f"imwrite {name} rgb uint8", lambda: io.imwrite(path, image), pillow_write, "Pillow")
