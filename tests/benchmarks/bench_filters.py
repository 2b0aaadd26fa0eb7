"""The classical filters beside OpenCV's and scikit-image's."""

from functools import partial

import cv2
import numpy as np
import skimage.data
from skimage.restoration import denoise_tv_chambolle

from mfif import filters
from tests.benchmarks.timing import Case
from tests.filters import naive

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
    """Yield a name, our call, the peer's call, the least ratio that we accept, and the peer's name."""
    # OpenCV's filters take no 16-bit images, and some only an 8-bit guide. Those copies are not timed.
    given = image.astype(np.float32) if image.dtype == np.uint16 else image
    levels = image if white == 255 else (image * (255 / white)).astype(np.uint8)

    peer = partial(ximgproc.guidedFilter, given, given, 8, 0.01 * white**2)
    yield "guided", partial(filters.guided, image, 8, 0.01), peer, 2, "OpenCV"
    for mode, flag in ("normalised", ximgproc.DTF_NC), ("interpolated", ximgproc.DTF_IC):
        peer = partial(ximgproc.dtFilter, given, given, 60, 0.4 * white, mode=flag)
        yield (
            f"domain_transform {mode}",
            partial(filters.domain_transform, image, 60, 0.4, mode=mode),
            peer,
            2,
            "OpenCV",
        )
    ours = partial(filters.fast_global_smoother, image, 900, 8 / 255, guide=None if white == 255 else levels)
    peer = partial(ximgproc.fastGlobalSmootherFilter, levels, given, 900, 8)
    yield "fast_global_smoother", ours, peer, 2, "OpenCV"
    peer = partial(cv2.bilateralFilter, given, -1, 0.1 * white, 3)
    yield "bilateral", partial(filters.bilateral, image, 3, 0.1), peer, 1, "OpenCV"
    if image.shape[0] > 1080:
        return
    guide = np.ascontiguousarray(given[::-1])
    peer = partial(ximgproc.jointBilateralFilter, guide, given, -1, 0.1 * white, 3)
    ours = partial(filters.bilateral, image, 3, 0.1, guide=guide.astype(image.dtype))
    yield "joint bilateral", ours, peer, 1, "OpenCV"
    peer = partial(ximgproc.rollingGuidanceFilter, given, None, -1, 0.1 * white, 3, 4)
    yield "rolling_guidance", partial(filters.rolling_guidance, image, 3, 0.1), peer, 1, "OpenCV"
    # OpenCV diffuses only 8-bit colour, and between eight neighbours.
    peer = (
        partial(ximgproc.anisotropicDiffusion, image, 0.1, 0.1, 10)
        if white == 255 and image.ndim == 3
        else None
    )
    yield "perona_malik", partial(filters.perona_malik, image, 0.1), peer, 1, "OpenCV"
    if image.shape[0] > 520:
        return
    yield "l0_smoothing", partial(filters.l0_smoothing, image), partial(ximgproc.l0Smooth, image), 1, "OpenCV"
    peer = partial(denoise_tv_chambolle, image, 0.1, channel_axis=-1 if image.ndim == 3 else None)
    yield "total_variation", partial(filters.total_variation, image), peer, 1, "scikit-image"
    # A direct solver takes seconds at 520².
    pixels = np.atleast_3d(image)
    peer = partial(naive.weighted_least_squares, pixels, pixels, 1, 1.2) if len(image) == 64 else None
    yield "weighted_least_squares", partial(filters.weighted_least_squares, image), peer, 1, "SciPy's spsolve"


def cases():
    for label, image, white in images():
        for name, ours, peer, target, peer_name in races(image, white):
            case = Case(f"{name} {label}", ours, peer, peer_name, 1 if label.startswith("64²") else target)
            yield case
            if label.startswith(("520²", "1080p")) and label.endswith("uint8"):
                yield case.rested(target)
