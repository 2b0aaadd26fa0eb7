"""CuPy, PyTorch and Numba arrays as input. The simulator lacks their interface, so these need a real GPU."""

import contextlib

import numba
import numpy as np
import pytest

import mfif
from mfif.kernels.devices import choose_backend
from mfif.kernels.runtime.backend import on_gpu
from tests.fusion.scenes import stripes

pytestmark = [
    pytest.mark.cuda,
    pytest.mark.usefixtures("gpu"),
    pytest.mark.skipif(bool(numba.config.ENABLE_CUDASIM), reason="needs a real GPU"),
]


@pytest.fixture(params=["cupy", "torch", "numba"])
def library(request):
    """Functions that upload and download an array."""
    if request.param == "numba":
        from numba import cuda

        return cuda.to_device, lambda array: array.copy_to_host()
    module = pytest.importorskip(request.param)
    if request.param == "cupy":
        return module.asarray, module.asnumpy
    return lambda array: module.as_tensor(array, device="cuda"), lambda tensor: tensor.cpu().numpy()


@pytest.mark.parametrize(
    ("shape", "axis", "dtype"),
    [((301, 517, 3), -1, "float32"), ((3, 70, 45), 0, "uint16"), ((99, 64), -1, "uint8")],
)
@pytest.mark.parametrize(
    ("name", "settings"), [("edge_aware", ()), ("domain_transform", (30, 0.5)), ("guided", (4, 0.01))]
)
def test_result_stays_with_its_library(library, name, settings, shape, axis, dtype, rng):
    upload, download = library
    image = (rng.random(shape) * (1 if dtype == "float32" else np.iinfo(dtype).max)).astype(dtype)
    function, given = getattr(mfif.filters, name), upload(image)
    result = function(given, *settings, channel_axis=axis)
    assert on_gpu(result)
    assert type(result) is type(given)
    expected = function(image, *settings, channel_axis=axis).astype(float)
    np.testing.assert_allclose(download(result), expected, atol=1e-4 if dtype == "float32" else 1)


def test_contiguous_input_is_not_copied(library):
    given = library[0](np.ones((40, 50, 3), np.float32))
    backend = choose_backend(None, given)
    assert (
        backend.address(backend.put_image(backend.view(given), 2))
        == given.__cuda_array_interface__["data"][0]
    )


def test_nan_is_refused(library):
    image = np.ones((700, 900), np.float32)
    image[-1, -1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        mfif.filters.edge_aware(library[0](image))


@pytest.mark.parametrize("default", [True, False])
def test_waits_for_the_producers_stream(default):
    torch = pytest.importorskip("torch")
    with contextlib.nullcontext() if default else torch.cuda.stream(torch.cuda.Stream()):
        image = torch.zeros(256, 512, dtype=torch.uint8, device="cuda")
        mfif.filters.domain_transform(image[:, ::2], 10, 0.5)  # Compiling would hide a race.
        torch.cuda._sleep(200_000_000)
        image += 7
        assert (mfif.filters.domain_transform(image[:, ::2], 10, 0.5) == 7).all()


def test_too_little_memory_is_named(library):
    backend = choose_backend(None, library[0](np.ones((2, 2), np.float32)))
    with pytest.raises(MemoryError, match="no room"):
        backend.empty((2**20, 2**20))


@pytest.mark.parametrize("device", ["cuda"])
@pytest.mark.parametrize("align", [False, True])
def test_fusion_stays_with_its_library(library, network_device, align):
    upload, download = library
    frames = stripes(3, (200, 300, 3))[0] / np.float32(255)
    frames[0] = np.roll(frames[0], 3 * align, 1)
    result = mfif.fuse(upload(frames), align=align, crop=True, full_output=True)
    expected = mfif.fuse(frames, align=align, crop=True, full_output=True)
    assert all(map(on_gpu, (result.image, result.index, result.confidence)))
    assert np.mean(abs(download(result.image) - expected.image) > 1e-4) < 1e-3
    assert np.mean(download(result.index) != expected.index) < 1e-3
    assert abs(result.depth() - expected.depth()).mean() < 0.01
