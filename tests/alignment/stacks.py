"""Focus stacks with known motion and flicker."""

import functools

import numpy as np
from scipy import ndimage, signal

MARGIN = 32


def texture(seed, shape, channels=3):
    """Return a scene in 0..1 with detail at every scale, and edges."""
    rng = np.random.default_rng(seed)
    layers = [ndimage.gaussian_filter(rng.normal(size=shape), sigma) * sigma for sigma in (1, 2.5, 6, 12)]
    grey = sum(layers) + 0.5 * np.tanh(20 * layers[2])
    tint = ndimage.gaussian_filter(rng.normal(size=(*shape, channels)), (8, 8, 0)) * 6
    return 0.05 + 0.8 / (1 + np.exp(-grey[..., None] - tint))


def defocus(image, radius):
    """Blur an (H, W, C) image with a disc."""
    reach = int(radius + 1)
    disc = np.clip(radius + 0.5 - np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]), 0, 1)
    wide = np.pad(image, [(reach, reach), (reach, reach), (0, 0)], mode="symmetric")
    return signal.fftconvolve(wide, disc[..., None] / disc.sum(), "valid", axes=(0, 1)).clip(0)


def similarity(shape, scale=1, angle=0, shift=(0, 0)):
    """Return a transform about the centre of a frame."""
    linear = scale * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    centre = (np.array(shape[1::-1]) - 1) / 2
    return np.block([[linear, (centre - linear @ centre + shift)[:, None]], [0, 0, 1]])


def photograph(scene, transform, margin=MARGIN):
    """Return the middle of a scene as a camera that has moved by `transform` sees it."""
    inverse, shape = np.linalg.inv(transform), tuple(length - 2 * margin for length in scene.shape[:2])
    settings = inverse[1::-1, 1::-1], inverse[1::-1, 2] + margin, shape
    planes = [
        ndimage.affine_transform(plane, *settings, mode="reflect") for plane in scene.transpose(2, 0, 1)
    ]
    return np.dstack(planes)


def develop(light, gamma=2.2):
    return np.rint(255 * light.clip(0, 1) ** (1 / gamma)).astype(np.uint8)


@functools.cache
def _blurs(seed, shape, channels, blur):
    scene = texture(seed, tuple(length + 2 * MARGIN for length in shape), channels) ** 2.2
    return [defocus(scene, radius) for radius in np.linspace(0, blur, 7)]


def tilted(count, shape=(120, 160), *, seed=0, channels=3, blur=6, breathing=0, shake=0, flicker=0):
    """Return the frames of a tilted plane in 8 bits, their true transforms, and the sharp image."""
    rng = np.random.default_rng(seed)
    blurs = _blurs(seed, shape, channels, blur)
    depth = ((np.arange(shape[1] + 2 * MARGIN) - MARGIN) / shape[1]).clip(0, 1)[:, None]
    frames, transforms = [], []
    for number in range(count):
        level = 6 * abs(depth - number / (count - 1))
        scene = sum(image * np.clip(1 - abs(level - k), 0, 1) for k, image in enumerate(blurs))
        moved = number != count // 2
        scale = 1 + breathing * (number - count // 2) / (count - 1)
        jitter = moved * shake * rng.normal(size=3)
        transforms.append(similarity(shape, scale, jitter[0] / shape[1], jitter[1:]))
        stops = moved * flicker * (rng.uniform(-1, 1) + rng.uniform(-0.2, 0.2, channels))
        frames.append(develop(photograph(scene, transforms[-1]) * 2**stops))
    return frames, np.array(transforms), develop(blurs[0][MARGIN:-MARGIN, MARGIN:-MARGIN])


def swaying(seed, drift=0):
    """Return the frames of a subject before leaves that are never sharp and sway, and its transforms."""
    rng, shape = np.random.default_rng(seed), (184, 224)
    cover = 1.0 * (np.hypot(*np.ogrid[-92:92, -112:112]) < 34)[..., None]
    subject, leaves = cover * texture(seed, shape) ** 2.2, defocus(texture(seed + 99, shape) ** 2.2, 9)
    transforms = np.array([similarity((120, 160), shift=(drift * k, 0)) for k in range(-2, 3)])
    frames = []
    for radius, transform in zip((3, 1.5, 0, 1.5, 3), transforms, strict=True):
        behind = photograph(leaves, similarity((120, 160), shift=rng.normal(0, 3, 2)))
        front, opacity = (photograph(defocus(layer, radius), transform) for layer in (subject, cover))
        frames.append(develop(front + (1 - opacity) * behind))
    return frames, transforms


def resampled(frame, x, y):
    """Return an 8-bit frame's values at (x, y)."""
    planes = [
        ndimage.map_coordinates(plane / 1, [y, x], mode="reflect") for plane in frame.transpose(2, 0, 1)
    ]
    return np.rint(np.dstack(planes)).clip(0, 255).astype(np.uint8)


def corner_error(found, true, shape):
    """Return how far the worst corner of any frame lands from where it should."""
    height, width = shape[:2]
    corners = np.array([[0, width - 1] * 2, [0, 0, height - 1, height - 1], [1] * 4])
    a, b = np.asarray(found) @ corners, true @ corners
    return np.linalg.norm(a / a[..., 2:, :] - b / b[..., 2:, :], axis=-2).max()


def psnr(image, truth):
    return 10 * np.log10(255**2 / np.mean((image.astype(float) - truth) ** 2))
