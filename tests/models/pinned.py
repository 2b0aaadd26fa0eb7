"""Y-Net on a GPU that ONNX Runtime cannot use: its pieces run on the CPU, and all the rest on the GPU."""

import numpy as np

from mfif.kernels.cuda.runtime.backend import Gpu
from mfif.kernels.runtime.backend import Backend, choose_backend
from mfif.models.runtime import YNET
from mfif.models.sessions import load


def has_cuda_provider():
    try:
        load(YNET, choose_backend("cuda", None))
    except RuntimeError:
        return False
    return True


def convolve_on_cpu(monkeypatch):
    def shared(gpu, shape):
        memory = gpu.cuda.pinned_array(shape, np.float32)  # Under unified addressing, kernels can reach it.
        return gpu.cuda.from_cuda_array_interface(memory.__array_interface__, owner=memory)

    def run_session(gpu, session, binding):
        gpu.stream.synchronize()
        Backend.run_session(gpu, session, binding)

    monkeypatch.setattr(Gpu, "shared", shared)
    monkeypatch.setattr(Gpu, "run_session", run_session)
    monkeypatch.setattr(Gpu, "place", Backend.place)
    monkeypatch.setattr(Gpu, "providers", Backend.providers)
