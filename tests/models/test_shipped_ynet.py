"""What the shipped weights decide by themselves, on a pair, where nothing overrules or mends them."""

import numpy as np
import pytest
from scipy import ndimage, signal

import mfif
from tests.fusion.scenes import texture

SHAPE = 160, 192


def defocused(light, radius):
    offsets = np.arange(-radius, radius + 1)
    disc = np.clip(radius + 0.5 - np.hypot(offsets, offsets[:, None]), 0, 1)
    return signal.fftconvolve(np.pad(light, radius, "reflect"), disc / disc.sum(), "valid")


def photographed(light, rng):
    levels = 255 * light.clip(0, 1) ** (1 / 2.2) + rng.normal(0, 1, light.shape)
    return levels.round().clip(0, 255).astype(np.uint8)


def first_is_taken(lights, rng):
    return mfif.fuse([photographed(x, rng) for x in lights], align=False, full_output=True).index == 0


@pytest.mark.parametrize("radius", [6, 12, 18])
def test_a_glint_on_faint_texture_beats_its_disc(radius, rng):
    glints = np.zeros(SHAPE, bool)
    glints[25::55, 30::45] = True
    light = 0.04 + 0.04 * texture(SHAPE) + 25 * ndimage.binary_dilation(glints, iterations=2)
    assert first_is_taken([light, defocused(light, radius)], rng).mean() > 0.98


@pytest.mark.parametrize("width", [8, 22])
def test_a_near_bristle_stays_opaque(width, rng):
    y, x = np.indices(SHAPE)
    cover = 1.0 * (abs(x - 0.3 * y - 70) < width / 2)
    ground, bristle = texture(SHAPE) ** 2.2, cover * (0.06 + 0.02 * texture(SHAPE, 1))
    near = bristle + (1 - cover) * defocused(ground, 40)
    far = defocused(bristle, 40) + (1 - defocused(cover, 40)) * ground
    taken = first_is_taken([near, far], rng)
    assert taken[cover > 0].mean() > 0.85
    assert taken[ndimage.distance_transform_edt(1 - cover) > 15].mean() < 0.05
