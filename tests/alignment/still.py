"""Stacks that neither move nor flicker, but in which defocus or sectioning can pass for either."""

import numpy as np
from scipy import ndimage

from tests.alignment.stacks import defocus, develop, texture

SHAPE = 120, 160
Y, X = np.indices(SHAPE)[..., None]


def _through_focus(rng, scene, blur):
    """Photograph a flat, tilted or stepped scene in a few frames, grey or tinted, with or without noise."""
    count, noise = rng.choice([2, 2, 3, 6]), rng.choice([0, 1, 4, 12])
    depth = [0 * X + rng.random(), X / 159, Y / 119, X > 70][rng.integers(4)]
    blurs = [defocus(scene, radius) for radius in np.linspace(0, blur, 4)]
    gamma, tint = rng.choice([1, 2.2]), [1] if rng.random() < 0.5 else [1, 0.9, 0.7]
    frames = []
    for focus in np.linspace(0, 1, count):
        light = sum(
            image * np.clip(1 - abs(3 * abs(depth - focus) - k), 0, 1) for k, image in enumerate(blurs)
        )
        levels = develop(light * tint, gamma)
        frames.append(np.rint(levels + noise * rng.normal(size=levels.shape)).clip(0, 255).astype(np.uint8))
    return frames


def pattern(seed):
    """Gratings, checks, dots, rings and spokes, whose contrast reverses with their blur."""
    rng = np.random.default_rng(seed)
    angle, period = rng.uniform(0, np.pi) * rng.integers(2), rng.uniform(4, 36)
    u, v = (2 * np.pi / period * (X * np.cos(a) + Y * np.sin(a)) for a in (angle, angle + np.pi / 2))
    offset = X - rng.uniform(40, 120) + 1j * (Y - rng.uniform(30, 90))
    waves = [
        np.sin(u),
        np.sin(u) * np.sin(v),
        np.cos(u) + np.cos(v) - 1,
        np.maximum(np.cos(u), np.cos(v)) - 0.8,
    ]
    waves += [np.sin(2 * np.pi * abs(offset) / period), np.sin(round(period) * np.angle(offset))]
    scene = 0.45 + rng.uniform(0.05, 0.4) * np.tanh(rng.choice([1, 6]) * waves[seed % len(waves)])
    return _through_focus(rng, scene * (1 - rng.choice([0, 2e-5]) * abs(offset) ** 2), rng.uniform(2, 16))


def shapes(seed):
    """A few plain shapes, glints or burnt-out patches, which grow with their blur."""
    rng = np.random.default_rng(seed)
    scene = np.full(X.shape, rng.choice([0.005, 0.05, 0.3]))
    for _ in range(rng.choice([1, 1, 3, 12])):
        y, x, size = rng.uniform((20, 20, 1), (100, 140, rng.choice([3, 35])))
        distance = np.hypot(Y - y, X - x) if rng.random() < 0.5 else np.maximum(abs(Y - y), abs(X - x))
        scene[distance < size] = rng.choice([0.01, 0.6, 2, 20 if size < 3 else 4])
    return _through_focus(rng, scene * (texture(seed, SHAPE, 1) + 0.5 if seed % 2 else 1), rng.uniform(2, 16))


def sections(seed):
    """Confocal slices of nuclei, leaning fibres, specks or a tilted sheet, which may dim with depth."""
    rng = np.random.default_rng(seed)
    count, (y, x) = 9, np.indices((96, 96))
    z, lean = np.arange(count)[:, None, None], rng.normal(0, 1.5, 2)
    grain = np.exp(
        rng.uniform(0, 6) * ndimage.gaussian_filter(rng.normal(size=(count, 96, 96)), (1, 1.5, 1.5))
    )
    volume = np.exp(-((z - 4 - (x - 48) / rng.uniform(6, 20)) ** 2) / 2) * (seed % 4 == 0)
    for _ in range(rng.choice([1, 4, 20]) * (seed % 4 > 0)):
        row, column, depth = rng.uniform((10, 10, 1), (86, 86, 7))
        radius, length = [(0, 0), (rng.uniform(5, 14), 2.5), (2, 6), (1.2, 1)][seed % 4]
        down, across = lean + rng.normal(0, 0.5, 2)
        distance = np.hypot(y - row - down * (z - depth), x - column - across * (z - depth)) / radius
        volume = volume + np.exp(-(distance ** (4 if radius > 2 else 2)) - ((z - depth) / length) ** 2)
    light = volume * grain * rng.choice([30, 300, 3000]) * np.exp(-rng.choice([0, 0.1]) * z)
    return (rng.poisson(light + 2) + rng.choice([0, 100])).astype(np.uint16)
