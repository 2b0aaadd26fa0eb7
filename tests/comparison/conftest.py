import numpy as np
import pytest
from scipy.ndimage import uniform_filter

import mfif


@pytest.fixture
def scene(rng):
    """Make two sources, each sharp on one side, and their truth."""

    def make(*channels):
        truth = rng.integers(0, 256, (48, 64, *channels), np.uint8)
        a, b = truth.copy(), uniform_filter(truth, 5, axes=(0, 1))
        a[:, 32:], b[:, 32:] = b[:, 32:], truth[:, 32:]
        return a, b, truth

    return make


@pytest.fixture
def folder(scene, tmp_path, monkeypatch):
    """Work beside `set`, with a grey pair and a colour pair, and `theirs`, with their truths."""
    monkeypatch.chdir(tmp_path)
    for name in "set", "theirs":
        (tmp_path / name).mkdir()
    scenes = {"01": scene(), "02": scene(3)}
    for name, images in scenes.items():
        for path, image in zip(("set/{}_a.png", "set/{}_b.png", "theirs/fused_{}.png"), images, strict=True):
            mfif.io.imwrite(path.format(name), image)
    return scenes
