"""Y-Net on a GPU that ONNX Runtime cannot use: its pieces run on the CPU, and all the rest on the GPU."""

import numpy as np

from mfif.kernels.devices import choose_backend
from mfif.models import runtime
from mfif.models.sessions import Provider, load, provider_for


def has_cuda_provider():
    try:
        load(runtime.YNET, provider_for(choose_backend("cuda", None)))
    except RuntimeError:
        return False
    return True


class Pinned(Provider):
    def empty(self, shape):
        cuda = self.backend.cuda
        memory = cuda.pinned_array(shape, np.float32)  # Under unified addressing, kernels can reach it.
        return cuda.from_cuda_array_interface(memory.__array_interface__, owner=memory)

    def run(self, session, binding):
        self.backend.stream.synchronize()
        super().run(session, binding)


def convolve_on_cpu(monkeypatch):
    monkeypatch.setattr(runtime, "provider_for", lambda on: (Pinned if on.stream_handle() else Provider)(on))
