"""The classical filters beside OpenCV's and scikit-image's."""

from functools import partial

import cv2
import numpy as np
import skimage.data

from mfif import filters
from tests.benchmarks.timing import Case

SIZES = {"64²": (64, 64), "520²": (520, 520), "1080p": (1920, 1080), "24 MP": (6000, 4000)}
ximgproc = cv2.ximgproc


def images():
    """Yield a label, an image, and the value that our range parameters call 1."""
    rng = np.random.default_rng(0)
    for size, extent in SIZES.items():
        # Enlarging leaves an image smoother than a photograph, which would flatter data-dependent loops.
        photo = cv2.resize(skimage.data.astronaut(), extent)
        photo = cv2.add(photo, rng.integers(0, 8, photo.shape, np.uint8))
        for colour, levels in ("rgb", photo), ("grey", photo[..., 1].copy()):
            yield f"{size} {colour} uint8", levels, 255
            if size in ("520²", "1080p"):
                yield f"{size} {colour} float32", levels / np.float32(255), 1
        if size == "1080p":
            yield f"{size} rgb uint16", photo * np.uint16(257), 65535
            yield f"{size} rgb uint8 strided", photo[:, ::-1], 255


def races(image, white):
    """Yield a filter's name, our call, the peer's call or None, and the least ratio that we accept."""
    # OpenCV's filters take no 16-bit images, so it gets a float32 copy made beforehand.
    given = image.astype(np.float32) if image.dtype == np.uint16 else image
    yield (
        "guided",
        partial(filters.guided, image, 8, 0.01),
        partial(ximgproc.guidedFilter, given, given, 8, 0.01 * white**2),
        2,
    )


def cases():
    for label, image, white in images():
        for name, ours, peer, target in races(image, white):
            yield Case(f"{name} {label}", ours, peer, "OpenCV", 1 if label.startswith("64²") else target)
