"""The classical fusion methods on a pair, three of them beside the same method built from OpenCV calls."""

import functools

import cv2
import numpy as np
import skimage.data

import mfif
from tests.benchmarks import peers
from tests.benchmarks.timing import Case

SIZES = {"64²": (64, 64), "520²": (520, 520), "1080p": (1080, 1920), "24 MP": (4000, 6000)}
INPUTS = [
    ("64²", "rgb", "uint8"),
    ("520²", "rgb", "uint8"),
    ("520²", "grey", "uint8"),
    ("1080p", "rgb", "uint8"),
    ("1080p", "rgb", "float32"),
    ("1080p", "grey", "uint16"),
    ("1080p", "strided", "uint8"),
    ("24 MP", "rgb", "uint8"),
]


@functools.lru_cache(1)
def pair(size, layout, dtype):
    """Return a tiled photograph twice, blurred on one side and then on the other, with a little noise."""
    height, width = SIZES[size]
    sharp = np.tile(skimage.data.astronaut(), (8, 12, 1))[:height, :width]
    blurred = cv2.GaussianBlur(sharp, (0, 0), 2.5)
    left = (np.arange(width) < width // 2)[:, None]
    noise = np.random.default_rng(0).integers(3, size=(2, height, width, 1), dtype=np.uint8)
    frames = np.minimum([np.where(left, sharp, blurred), np.where(left, blurred, sharp)], 253) + noise
    frames = frames[..., 1] if layout == "grey" else frames
    frames = frames.astype(dtype) * np.array({"uint8": 1, "uint16": 257, "float32": 1 / 255}[dtype], dtype)
    return list(frames[:, :, ::-1] if layout == "strided" else frames)


def case(method, *kind):
    name, peer = f"{method} {' '.join(kind)}", getattr(peers, method, None)

    def ours():
        return mfif.fuse(pair(*kind), method=method, align=False)

    return Case(name, ours, lambda: peer(*pair(*kind)), "OpenCV", 2) if peer else Case(name, ours)


def cases():
    for kind in INPUTS:
        for method in "gff", "gfdf", "lp":
            yield case(method, *kind)
        if kind[1:] == ("rgb", "uint8") and kind[0] != "24 MP":
            for method in (
                "average",
                "spatial_frequency",
                "dwt",
                "dtcwt",
                "nsct",
                "dct",
                "mwgf",
                "dsift",
                "quadtree",
            ):
                yield case(method, *kind)
