"""The recursive domain transform beside OpenCV's, and equation 17 beside it."""

from functools import partial

import cv2
import numpy as np
import skimage.data

import mfif
from tests.benchmarks.timing import Case

SIZES = {
    "64²": (64, 64),
    "520²": (520, 520),
    "1080p": (1920, 1080),
    "12 MP": (4000, 3000),
    "24 MP": (6000, 4000),
}


def cases():
    for size, extent in SIZES.items():
        photo = cv2.resize(skimage.data.astronaut(), extent)
        for colour, levels in ("rgb", photo), ("grey", photo[..., 1].copy()):
            images = {"float32": levels / np.float32(255), "uint8": levels}
            if size == "1080p":
                images |= {"float32 strided": images["float32"][:, ::-1]}
            for kind, image in images.items():
                label = f"{size} {colour} {kind}"
                ours = partial(mfif.filters.domain_transform, image, 60, 0.4)
                sigma_r = 0.4 * (255 if kind == "uint8" else 1)
                peer = partial(cv2.ximgproc.dtFilter, image, image, 60, sigma_r, mode=cv2.ximgproc.DTF_RF)
                case = Case(f"domain_transform {label}", ours, peer, "OpenCV", 1 if size == "64²" else 4)
                yield case
                if size != "64²":
                    yield case.rested(3 if size == "520²" else 4)
                wang = partial(mfif.filters.edge_aware, image, 60, 0.4)
                yield Case(f"edge_aware {label}", wang, ours, "domain_transform", 1 / 1.3)
