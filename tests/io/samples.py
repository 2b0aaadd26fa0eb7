"""Small stacks, and files as other programs write them."""

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, ImageCms
from scipy import ndimage

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def stripes(count=3, height=64, width=64, seed=0):
    """Return uint8 RGB frames, of which number i is sharp only in the i-th stripe of `width` columns."""
    noise = np.random.default_rng(seed).random((height, count * width, 1))
    sharp = ndimage.gaussian_filter(noise, (0.7, 0.7, 0))
    sharp = (sharp - sharp.min()) / np.ptp(sharp) * [250, 220, 180]
    stripe = np.arange(count * width)[:, None] // width
    blurred = ndimage.gaussian_filter(sharp, (3, 3, 0))
    return np.array([np.where(stripe == i, sharp, blurred) for i in range(count)]).astype(np.uint8)


def save_frames(folder, frames, name="z{}.png", **options):
    """Save frames with Pillow, numbered from 1, and return their paths."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / name.format(number + 1) for number in range(len(frames))]
    for path, frame in zip(paths, frames, strict=True):
        Image.fromarray(frame).save(path, **options)
    return paths


def camera_exif(orientation=1, lens="Macro 100"):
    exif = Image.Exif()
    exif.update({271: "Maker", 274: orientation, 315: "Zoë".encode()})
    exif.update({34665: {42036: lens, 34855: 200}, 34853: {1: "N"}})
    return exif.tobytes()


def save_raw(path, mosaic, neutral=(2, 1, 2), orientation=1, more_tags=()):
    """Save 12-bit RGGB values as a minimal DNG, whose white is 1 / `neutral` in camera colours."""
    tags = [
        (271, "s", 0, "Maker"),
        (274, "H", 1, orientation),
        (33421, "H", 2, (2, 2)),  # the size of the colour pattern
        (33422, "B", 4, (0, 1, 1, 2)),
        (50706, "B", 4, (1, 4, 0, 0)),  # DNG version
        (50717, "H", 1, 4095),  # white level
        (50721, "2i", 9, [part for value in np.eye(3, dtype=int).flat for part in (value, 1)]),
        (50728, "2I", 3, [part for value in neutral for part in (1, value)]),
        *more_tags,
    ]
    tifffile.imwrite(path, mosaic.astype(np.uint16), photometric="cfa", extratags=tags, metadata=None)


def as_srgb(image, profile):
    """Return (H, W, 3) values from 0 to 1 as a colour-managed viewer shows an integer image."""
    values = np.atleast_3d(image) / np.float32(np.iinfo(image.dtype).max)
    values = np.ascontiguousarray(values[..., :3] if values.shape[2] > 2 else values[..., 0])
    if not profile:
        return values if values.ndim == 3 else np.dstack([values] * 3)
    space = "rgb" if values.ndim == 3 else "gray"
    srgb = imagecodecs.cms_profile("srgb")
    return imagecodecs.cms_transform(values, profile, srgb, colorspace=space, outcolorspace="rgb").clip(0, 1)
