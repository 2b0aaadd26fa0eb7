"""The filters beside OpenCV's and scikit-image's, where those have the same definition."""

import numpy as np
import pytest
import skimage.data
from skimage.restoration import denoise_tv_chambolle

from mfif import filters

COLOUR = skimage.data.astronaut()[60:200, 150:330]


@pytest.fixture
def cv2():
    return pytest.importorskip("cv2", reason="OpenCV comes with the dev extra")


@pytest.fixture(params=["colour", "grey"])
def levels(request):
    return np.ascontiguousarray(COLOUR if request.param == "colour" else COLOUR[..., 1])


@pytest.fixture
def image(levels):
    return levels / np.float32(255)


@pytest.mark.parametrize("guide", [COLOUR[::-1], COLOUR[::-1, :, 0]], ids=["colour", "grey"])
def test_guided(cv2, image, guide):
    expected = cv2.ximgproc.guidedFilter(guide, image, 8, 0.01 * 255**2)
    # For a grey guide OpenCV divides by an approximate reciprocal.
    np.testing.assert_allclose(filters.guided(image, 8, 0.01, guide=guide), expected, atol=2e-4)


@pytest.mark.parametrize(("mode", "flag"), [("normalised", "DTF_NC"), ("interpolated", "DTF_IC")])
def test_domain_transform(cv2, image, mode, flag):
    expected = cv2.ximgproc.dtFilter(image, image, 20, 0.3, mode=getattr(cv2.ximgproc, flag))
    error = abs(filters.domain_transform(image, 20, 0.3, mode=mode) - expected)
    # A sample on the very end of a box may fall either way.
    assert np.quantile(error, 0.95 if mode == "normalised" else 1) < 1e-4


def test_fast_global_smoother(cv2, image, levels):
    expected = cv2.ximgproc.fastGlobalSmootherFilter(levels, image, 900, 8)
    np.testing.assert_allclose(filters.fast_global_smoother(image, 900, 8 / 255), expected, atol=1e-4)


def test_bilateral(cv2, levels):
    expected = cv2.ximgproc.jointBilateralFilter(levels.copy(), levels, -1, 25.5, 3)
    np.testing.assert_allclose(filters.bilateral(levels, 3, 0.1), expected, atol=1)


def test_joint_bilateral(cv2, image):
    guide = COLOUR[::-1] / np.float32(255)
    expected = cv2.ximgproc.jointBilateralFilter(guide, image, -1, 0.2, 4)
    np.testing.assert_allclose(filters.bilateral(image, 4, 0.2, guide=guide), expected, atol=1e-5)


def test_rolling_guidance(cv2, image):
    expected = cv2.ximgproc.rollingGuidanceFilter(image, None, -1, 0.1, 3, 4)
    np.testing.assert_allclose(filters.rolling_guidance(image, 3, 0.1, guide=image), expected, atol=1e-4)


def test_total_variation(image):
    expected = denoise_tv_chambolle(image, 0.2, channel_axis=-1 if image.ndim == 3 else None)
    np.testing.assert_allclose(filters.total_variation(image, 0.2), expected, atol=1e-5)
