import pytest


@pytest.fixture(scope="module")
def one_torch_thread():
    """PyTorch's idle threads spin, which is slow beside other tests."""
    pytest.importorskip("torch").set_num_threads(1)


@pytest.fixture
def torch_device(device):
    if device == "cuda" and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("PyTorch finds no GPU")
    return device
