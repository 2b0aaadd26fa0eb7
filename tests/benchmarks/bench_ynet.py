"""Y-Net on a pair in memory, beside GFF built from OpenCV calls."""

from functools import partial

import cv2
import numpy as np

import mfif
from mfif.cli._demo import sample_pair
from tests.benchmarks import peers
from tests.benchmarks.timing import Case

SIZES = {
    "64²": (64, 64),
    "520²": (520, 520),
    "1080p": (1920, 1080),
    "9 MP": (3600, 2500),
    "24 MP": (6000, 4000),
}
FORMS = {
    "rgb uint8": lambda image: image,
    "grey uint8": lambda image: image[..., 1].copy(),
    "rgb uint16": lambda image: image * np.uint16(257),
    "rgb float32": lambda image: image / np.float32(255),
    "rgb uint8 strided": lambda image: image[:, ::-1],
}


def cases():
    for size, extent in SIZES.items():
        photos = [cv2.resize(image, extent) for image in sample_pair()[:2]]
        for form, convert in FORMS.items():
            if form == "rgb uint8" or size in ("520²", "1080p"):
                pair = list(map(convert, photos))
                ours = partial(mfif.fuse, pair, align=False)
                yield Case(f"ynet {size} {form}", ours, partial(peers.gff, *pair), "OpenCV GFF")
