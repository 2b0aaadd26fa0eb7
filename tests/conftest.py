import os
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

# A run that a shell started in the background ignores Ctrl-C, which some tests press.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("quick", max_examples=20, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def _has_cuda():
    try:
        from numba import cuda

        return cuda.is_available()
    except ImportError:
        return False


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data():
    """The folder of third-party photographs, pairs, stacks and files."""
    if not os.environ.get("MFIF_DATA"):
        pytest.skip("MFIF_DATA does not name the data folder")
    return Path(os.environ["MFIF_DATA"])


@pytest.fixture(scope="session")
def gpu():
    """Skip unless there is a GPU or its simulator."""
    if not _has_cuda():
        pytest.skip("no GPU; NUMBA_ENABLE_CUDASIM=1 runs this in the simulator")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    """Run a test on each device. The simulator is slow, so keep its images small."""
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture
def network_device(device, monkeypatch):
    """`device`, made to run Y-Net even on a GPU that ONNX Runtime cannot use.

    The convolutions then run on the CPU, in pinned memory that the CUDA kernels share.
    """
    from numba import config

    if device == "cuda" and not config.ENABLE_CUDASIM:
        from tests.models.pinned import convolve_on_cpu, has_cuda_provider

        if not has_cuda_provider():
            convolve_on_cpu(monkeypatch)
    return device
