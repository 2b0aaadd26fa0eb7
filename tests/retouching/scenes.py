"""Small stacks whose frames can be told apart."""

import functools

import numpy as np
import skimage.data

import mfif


def noise(shape=(3, 40, 50), dtype=np.uint8):
    values = np.random.default_rng(0).random(shape)
    return (values if np.dtype(dtype).kind == "f" else values * np.iinfo(dtype).max).astype(dtype)


def fused(frames, **options):
    return mfif.fuse(frames, **{"method": "max", "align": False, "full_output": True, **options})


def box(shape, rows, columns, number):
    choice = np.full(shape[:2], -1)
    choice[slice(*rows), slice(*columns)] = number
    return choice


@functools.cache
def unsteady():
    """Return three frames, of which the outer ones have moved and the last is darker, and the middle one."""
    scene = skimage.data.astronaut()[::2, ::2]
    frames = [scene[16:216, 4:204], scene[10:210, 10:210], (scene[7:207, 18:218] * 0.7).astype(np.uint8)]
    return frames, frames[1]
