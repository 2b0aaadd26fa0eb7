"""Validation scenes with exact ground truth, from the photographs and mattes that training leaves out.

This renderer shares no code with training's. It cuts a scene into thin slices of depth, blurs each by an
exact disc in linear light, and stacks them from the back.
"""

import functools
import os
import zlib
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from skimage.segmentation import felzenszwalb

import mfif

PAIRS = "silhouette", "blobs", "wires"
OTHER_PAIRS = "masked", "shaky", "hand-held"
STACKS = "regions", "tilted", "planes", "on black"
BORDER = 24


class Scene(NamedTuple):
    frames: list
    truth: np.ndarray
    nearest: np.ndarray
    """Where the first frame of a pair is the one in focus."""


@functools.cache
def held_out(kind):
    return mfif.io.list_images(Path(os.environ["MFIF_DATA"]) / kind, recursive=True)[9::10]


def picture(rng, kind, shape, grow):
    """Cut a held-out picture to `shape`, enlarged `grow` times and mirrored where it is too small."""
    image = mfif.io.imread(rng.choice(held_out(kind))) / np.float32(255)
    if kind == "mattes":
        return cv2.resize(
            image, shape[::-1], interpolation=cv2.INTER_AREA if grow == 1 else cv2.INTER_CUBIC
        ).clip(0, 1)
    image = np.atleast_3d(image)[..., :3] * np.ones(3, np.float32)
    if grow > 1:  # A mosaic keeps detail as fine as single pixels.
        image = (
            cv2.resize(image, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC).clip(0, 1)
            if rng.random() < 0.5
            else image
        )
    lack = [(max(want - have, 0) // 2 + 1,) * 2 for want, have in zip(shape, image.shape, strict=False)]
    return np.pad(image, [*lack, (0, 0)], "symmetric")[: shape[0], : shape[1]]


def blobs(rng, shape):
    field = cv2.resize(rng.normal(size=(5, 6)), (4 * shape[1], 4 * shape[0]), interpolation=cv2.INTER_CUBIC)
    return cv2.resize(
        (field > np.quantile(field[::16, ::16], 0.62)).astype(np.float32),
        shape[::-1],
        interpolation=cv2.INTER_AREA,
    )


def wires(rng, shape):
    canvas = np.zeros(shape, np.uint8)
    for _ in range(7):
        ends = (rng.uniform(-0.2, 1.2, (2, 2)) * shape[::-1]).astype(int)
        cv2.line(canvas, *map(tuple, ends.tolist()), 255, int(rng.integers(1, 9)), cv2.LINE_AA)
    return canvas / np.float32(255)


def disc(image, radius):
    if radius < 0.3:
        return image
    half = int(radius + 1.5)
    fine = (np.arange(8 * (2 * half + 1)) + 0.5) / 8 - half - 0.5
    kernel = (np.hypot(fine, fine[:, None]) <= radius).reshape(2 * half + 1, 8, -1, 8).mean((1, 3))
    return cv2.filter2D(image, -1, (kernel / kernel.sum()).astype(np.float32))


def photograph(layers, focus, blur):
    """Render (colour, opacity, depth) layers, given from the back. Depth is a number or a map of a few."""
    image = 0
    for number, (colour, opacity, depth) in enumerate(layers):
        layer = np.dstack([colour**2.2 * opacity[..., None], opacity])
        parts = (
            disc(layer * (depth == d)[..., None] if np.ndim(depth) else layer, blur * abs(d - focus))
            for d in np.unique(depth)
        )
        layer = sum(parts)
        layer = layer / (np.maximum(layer[..., 3:], 1) if number else layer[..., 3:])
        image = layer[..., :3] + (1 - layer[..., 3:]) * image
    return image.clip(0, 1) ** (1 / 2.2)


def layers_of(kind, rng, shape, grow):
    photo, whole = functools.partial(picture, rng, "photos", shape, grow), np.ones(shape, np.float32)
    silhouette = functools.partial(picture, rng, "mattes", shape, grow)
    angle = rng.uniform(0, 2 * np.pi)
    ramp = np.tensordot([np.cos(angle), np.sin(angle)], np.indices(shape), 1)
    ramp = np.round((ramp - ramp.min()) / np.ptp(ramp) * 24) / 24
    if kind == "regions":  # Stands for real depth: a photograph's own regions lie at different depths.
        colour = photo()
        labels = felzenszwalb(colour, scale=900, sigma=1, min_size=1500)
        return [
            (colour, whole, np.round((0.6 * rng.random(labels.max() + 1)[labels] + 0.4 * ramp) * 24) / 24)
        ]
    if kind == "tilted":
        return [(photo(), whole, ramp)]
    if kind == "planes":
        shapes = (blobs(rng, shape), 0.68), (silhouette(), 0.31), (wires(rng, shape), 0.0)
        return [(photo(), whole, 1.0), *((photo(), *layer) for layer in shapes)]
    if kind == "on black":
        return [
            (np.full((*shape, 3), 0.03, np.float32), whole, 1.0),
            (0.25 + 0.75 * photo(), silhouette(), ramp),
        ]
    outline = {"blobs": blobs, "wires": wires}.get(kind, lambda rng, shape: silhouette())
    return [(photo(), whole, 1.0), (photo(), outline(rng, shape), 0.0)]


def make(kind, seed, shape=(336, 448), grow=1, noisy=True):
    """Return scene `seed` of a kind. `grow` multiplies the frame's size and the blur.

    A `noisy` scene has noise of 0.5 to 3 levels, and every other one is compressed as JPEG.
    """
    rng = np.random.default_rng([seed, zlib.crc32(kind.encode())])
    padded = tuple(length * grow + 2 * BORDER for length in shape)
    layers = layers_of(kind, rng, padded, grow)
    nearest = layers[-1][1] > 0.5
    if kind == "masked":  # As the common benchmarks are made: one photograph, blurred within a mask
        truth = layers[0][0]
        soft = cv2.GaussianBlur(truth, (0, 0), rng.uniform(1, 4))
        frames = [np.where(mask[..., None], truth, soft) for mask in (nearest, ~nearest)]
    else:
        count, blur = (
            (2, rng.uniform(2, 12)) if kind not in STACKS else (rng.integers(10, 21), rng.uniform(8, 20))
        )
        frames = [photograph(layers, focus, blur * grow) for focus in np.linspace(0, 1, count)]
        truth = photograph(layers, 0, 0)
    if kind in ("shaky", "hand-held"):  # The second frame has moved, and so has the truth's background.
        shift, gain = (1, rng.integers(-1, 2)), 1
        if kind == "hand-held":
            shift, gain = rng.integers(-5, 6, 2), rng.uniform(0.8, 1)
        frames[1] = gain * np.roll(frames[1], shift, (0, 1))
        behind = gain * np.roll(layers[0][0], shift, (0, 1)), *layers[0][1:]
        truth = photograph([behind, layers[1]], 0, 0)
    inner, noise = np.s_[BORDER:-BORDER, BORDER:-BORDER], rng.uniform(0.5, 3) * noisy
    frames = [255 * frame[inner] for frame in frames]
    frames = [frame + noise * rng.standard_normal(frame.shape, np.float32) for frame in frames]
    *frames, truth = (x.round().clip(0, 255).astype(np.uint8) for x in (*frames, 255 * truth[inner]))
    if noisy and seed % 2:
        frames = [
            cv2.imdecode(cv2.imencode(".jpg", f[..., ::-1], [1, 94])[1], 1)[..., ::-1].copy() for f in frames
        ]
    return Scene(frames, truth, nearest[inner])


def unsteady(frames):
    """Return the frames with breathing, shake and flicker about the middle one, and their 3×3 motions."""
    rng, size, middle = np.random.default_rng(0), frames[0].shape[1::-1], len(frames) // 2
    moved, motions = [], []
    for number, frame in enumerate(frames):
        angle, x, y, flicker = rng.normal(size=4) * (0.15, 2, 2, 0.03) * (number != middle)
        scale = 1 + 0.06 * (number - middle) / (len(frames) - 1)
        motion = cv2.getRotationMatrix2D(np.divide(size, 2), angle, scale) + np.array([[0, 0, x], [0, 0, y]])
        frame = cv2.warpAffine(np.float32(frame), motion, size, None, cv2.INTER_LANCZOS4, cv2.BORDER_REFLECT)
        moved.append((frame * (1 + flicker)).round().clip(0, 255).astype(np.uint8))
        motions.append(np.vstack([motion, [0, 0, 1]]))
    return moved, np.array(motions)


def oracle(scene):
    """Choose frames with the truth known, by their error in 5×5 windows."""
    errors = [cv2.blur(((f - scene.truth.astype(np.float32)) ** 2).sum(2), (5, 5)) for f in scene.frames]
    return np.take_along_axis(np.array(scene.frames), np.argmin(errors, 0)[None, ..., None], 0)[0]
