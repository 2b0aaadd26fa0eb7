import numpy as np
import pytest

from mfif.core.arrays import DTYPES
from mfif.kernels.simd.rows import from_planes, to_planes


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("channels", range(1, 7))
@pytest.mark.parametrize("width", [1, 16, 37])
def test_planes_round_trip(dtype, channels, width, rng):
    image = rng.integers(256, size=(3, width, channels)).astype(dtype)
    planes = to_planes(image)
    np.testing.assert_array_equal(planes, np.moveaxis(image, 2, 0))
    np.testing.assert_array_equal(from_planes(planes, image), image)
