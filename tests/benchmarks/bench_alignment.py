"""Estimating and warping one frame, beside OpenCV's ECC and Lanczos warp."""

import functools

import cv2
import numpy as np

from mfif.alignment import aligned
from mfif.alignment._geometry import Motion
from mfif.core.frames import read_frames
from mfif.core.source import as_source
from mfif.kernels.alignment.resample import neutral_tone, warp
from mfif.kernels.runtime.backend import CPU
from tests.alignment.stacks import similarity, texture
from tests.benchmarks.timing import Case

SIZES = {"64²": (64, 64), "520²": (520, 520), "1080p": (1080, 1920), "24 MP": (4000, 6000)}
KINDS = [
    ("64²", "grey", "uint8"),
    ("520²", "rgb", "uint8"),
    ("1080p", "rgb", "uint8"),
    ("1080p", "grey", "float32"),
    ("24 MP", "rgb", "uint16"),
]
INVERSE_LANCZOS = cv2.INTER_LANCZOS4 | cv2.WARP_INVERSE_MAP


def peer_warp(image, matrix):
    return cv2.warpAffine(
        image, matrix[:2], image.shape[1::-1], flags=INVERSE_LANCZOS, borderMode=cv2.BORDER_REPLICATE
    )


def peer_align(frames):
    """Run ECC from coarse to fine on luminance of at most 600 px, then warp."""
    greys = [frame if frame.shape[2] == 1 else cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
    factor = -(-max(greys[0].shape) // 600)
    matrix = np.eye(2, 3, dtype=np.float32)
    for step in (4 * factor, factor)[greys[0].shape[0] < 128 :]:
        moved, fixed = (
            np.float32(cv2.resize(x, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA))
            for x in greys
        )
        matrix[:, 2] /= step
        _, matrix = cv2.findTransformECC(fixed, moved, matrix, cv2.MOTION_AFFINE, (3, 20, 1e-4))
        matrix[:, 2] *= step
    return peer_warp(frames[0], matrix)


def ours(frames):
    return list(aligned(read_frames(as_source(frames)), as_source(frames)))


def cases():
    for size, colour, dtype in KINDS:
        shape, name = SIZES[size], f"{size} {colour} {dtype}"
        scene = np.float32(255 * texture(0, np.minimum(shape, 520), 3 if colour == "rgb" else 1))
        sharp = (
            cv2.resize(scene, shape[::-1], interpolation=cv2.INTER_CUBIC).astype(dtype).reshape(*shape, -1)
        )
        soft = cv2.GaussianBlur(sharp, (0, 0), 2).reshape(sharp.shape)
        matrix, tone = similarity(shape, 1.02, 0.003, (2.3, -1.6)), neutral_tone(sharp.shape[2])
        mesh = Motion(shape, matrix).mesh(shape, 64)
        moved = [warp(CPU, soft, mesh, tone, soft), sharp]
        yield Case(
            f"warp {name}",
            functools.partial(warp, CPU, sharp, mesh, tone, sharp),
            functools.partial(peer_warp, sharp, matrix),
            "OpenCV Lanczos",
            2,
        )
        yield Case(
            f"align a pair {name}",
            functools.partial(ours, moved),
            functools.partial(peer_align, moved),
            "OpenCV ECC",
            2,
        )
        yield Case(f"align a registered pair {name}", functools.partial(ours, [soft, sharp]))
        if size == "1080p":
            yield Case(f"align a pair {name} strided", functools.partial(ours, [x[:, ::-1] for x in moved]))
