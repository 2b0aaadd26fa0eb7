"""All that touches ONNX Runtime: where it computes, its sessions for a model's pieces, and its errors."""

import contextlib
import ctypes
import functools
import os
import re
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mfif.kernels.runtime.arrays import DeviceArray
from mfif.kernels.runtime.backend import Backend
from mfif.kernels.runtime.threads import thread_count
from mfif.models import graph

# ONNX Runtime reads this on import. Its telemetry reports usage to Microsoft, from a thread for which a
# forked child would wait for ever when it exits.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime
from onnxruntime import InferenceSession, IOBinding

KEPT = 4  # Models held at once

# How ONNX Runtime's arena, C++, CUDA, cuDNN and cuBLAS say so. The class of the error does not.
_OUT_OF_MEMORY = re.compile(
    "Failed to allocate|is smaller than requested bytes|bad.alloc|out of memory|ALLOC"
)

Loaded = tuple[graph.Graph, dict[bytes, InferenceSession]]
_loaded: dict[Hashable, Loaded] = {}


@dataclass(frozen=True)
class Provider:
    """ONNX Runtime's execution provider for the CPU, on arrays that it shares with `backend`'s kernels."""

    backend: Backend
    name = "CPUExecutionProvider"

    def options(self) -> dict[str, str]:
        """Return the provider's options."""
        return {}

    def device(self) -> tuple[str, int]:
        """Return ONNX Runtime's name and number for the device that holds the arrays."""
        return "cpu", 0

    def empty(self, shape: tuple[int, ...]) -> DeviceArray:
        """Allocate a float32 array for both sides to read and write."""
        return self.backend.empty(shape)

    def run(self, session: InferenceSession, binding: IOBinding) -> None:
        """Run a session on its bound arrays, after the kernels so far."""
        session.run_with_iobinding(binding)

    def bind(
        self, session: InferenceSession, piece: graph.Piece, buffers: dict[str, DeviceArray], path: Path
    ) -> Callable[[], None]:
        """Return a function that runs a piece of the model at `path` on `buffers`."""
        binding, task = session.io_binding(), f"run {path}"
        with _translated(task, RuntimeError):
            for bind, names in (binding.bind_input, piece.inputs), (binding.bind_output, piece.outputs):
                for name in names:
                    buffer = buffers[name]
                    bind(name, *self.device(), np.float32, buffer.shape, self.backend.address(buffer))

        def run() -> None:
            with _translated(task, RuntimeError):
                self.run(session, binding)

        return run


@dataclass(frozen=True)
class CudaProvider(Provider):
    """The provider for a GPU. It queues its work on the kernels' stream."""

    number: int
    stream: int
    name = "CUDAExecutionProvider"

    def options(self) -> dict[str, str]:
        return {
            "device_id": str(self.number),
            "user_compute_stream": str(self.stream),
            "use_tf32": "0",  # It would round away the faint differences that show focus.
            "cudnn_conv_algo_search": "HEURISTIC",  # The exhaustive default takes seconds for each new size.
        }

    def device(self) -> tuple[str, int]:
        return "cuda", self.number

    def run(self, session: InferenceSession, binding: IOBinding) -> None:
        options = onnxruntime.RunOptions()
        options.add_run_config_entry("disable_synchronize_execution_providers", "1")  # The stream orders it.
        session.run_with_iobinding(binding, options)


def provider_for(backend: Backend) -> Provider:
    """Return the provider that can reach a backend's arrays. The CUDA simulator's lie in host memory."""
    handle = backend.stream_handle()
    return Provider(backend) if handle is None else CudaProvider(backend, *handle)


def load(path: Path, provider: Provider, kind: str = "Y-Net") -> Loaded:
    """Return a model's graph, and a session for each `Piece.model`. They are kept for later calls."""
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}; name a {kind} model that mfif train wrote")
    status = path.stat()
    key = path.resolve(), status.st_mtime_ns, status.st_size, provider.name, repr(provider.options())
    if (entry := _loaded.get(key)) is None:
        model = graph.read(path, kind)
        pieces = [step.model for step in model.steps if isinstance(step, graph.Piece)]
        entry = model, {piece: _open_session(piece, provider, path) for piece in pieces}
        for stale in list(_loaded)[: 1 - KEPT]:
            _loaded.pop(stale, None)
        _loaded[key] = entry
    return entry


@functools.cache
def _share_arena() -> None:
    arena, kind = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, onnxruntime.OrtMemType.DEFAULT
    with contextlib.suppress(RuntimeError):  # The program has registered one of its own.
        memory = onnxruntime.OrtMemoryInfo("Cpu", arena, 0, kind)
        onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg({}))


def _open_session(model: bytes, provider: Provider, path: Path) -> InferenceSession:
    """Open a model on `provider`, or raise. ONNX Runtime itself would only log a fall back to the CPU."""
    problem = f"ONNX Runtime cannot load its {provider.name}; `mfif info` says what is missing"
    if provider.name not in onnxruntime.get_available_providers():
        raise RuntimeError(problem)
    on_gpu = isinstance(provider, CudaProvider)
    if on_gpu:
        onnxruntime.preload_dlls()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    options.log_severity_level = 4
    # Its idle threads would spin, and starve the kernels and the decoding of the next frame.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Fresh memory is slow to map. So all pieces take turns in one arena, and none plans a block of its own.
    _share_arena()
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.enable_mem_pattern = False
    with _translated(f"load {path} on its {provider.name}", RuntimeError if on_gpu else ValueError):
        session = InferenceSession(
            model, options, [(provider.name, provider.options())], enable_fallback=False
        )
    if session.get_providers()[0] != provider.name:
        raise RuntimeError(problem)
    return session


@contextlib.contextmanager
def _translated(task: str, kind: type[Exception]) -> Iterator[None]:
    """Raise ONNX Runtime's errors, which share no base but `Exception`, in one line as `kind`."""
    try:
        yield
    except Exception as error:
        reason = " ".join(str(error).split())
        if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(reason):
            raise MemoryError(f"ONNX Runtime has too little memory to {task}; free some") from error
        raise kind(f"ONNX Runtime cannot {task}: {reason}") from error


def _abandon() -> None:
    """Forget a parent's sessions. Freeing them would wait for threads that the fork left behind."""
    for entry in _loaded.values():
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(entry))
    _loaded.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon)
