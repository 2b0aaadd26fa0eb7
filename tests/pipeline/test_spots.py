import numpy as np
import pytest

import mfif
from tests.benchmarks.spots import OFFSET, simulate


@pytest.mark.parametrize("confocal", [False, True])
def test_fluorescent_spots_keep_their_peak(confocal):
    kept = []
    for seed in range(5):
        stack, at = simulate(seed, confocal)
        kept.append((mfif.fuse(stack, align=False)[at] - float(OFFSET)) / (stack.max(axis=0)[at] - OFFSET))
    assert np.mean(kept) > 0.95
