"""ONNX Runtime sessions for a model's pieces, kept for the life of the process."""

import ctypes
import os
from pathlib import Path
from typing import Any

from mfif.kernels.runtime.backend import Backend
from mfif.kernels.runtime.threads import thread_count
from mfif.models import graph

# ONNX Runtime reads this on import. Its telemetry reports usage to Microsoft, from a thread for which a
# forked child would wait for ever when it exits.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as errors

KEPT = 4  # Models held at once

_loaded: dict[Any, tuple[graph.Graph, list[Any]]] = {}


def load(path: Path, backend: Backend) -> tuple[graph.Graph, list[Any]]:
    """Return a model's graph, and a session for each step that is a `Piece`."""
    status = path.stat()
    providers = backend.providers()
    key = path.resolve(), status.st_mtime_ns, status.st_size, repr(providers)
    if (entry := _loaded.get(key)) is None:
        model = graph.read(path)
        try:
            entry = (
                model,
                [
                    open_session(s.model, providers) if isinstance(s, graph.Piece) else None
                    for s in model.steps
                ],
            )
        except (errors.Fail, errors.InvalidGraph, errors.InvalidArgument, errors.NotImplemented) as error:
            raise ValueError(f"ONNX Runtime cannot load {path}: {error}") from error
        for stale in list(_loaded)[: 1 - KEPT]:
            _loaded.pop(stale, None)
        _loaded[key] = entry
    return entry


def open_session(model: bytes, providers: list[tuple[str, dict[str, str]]]) -> Any:
    """Open a model on the first of `providers`, or raise. ONNX Runtime itself would only log a fall back."""
    wanted = providers[0][0]
    problem = f"ONNX Runtime cannot load its {wanted}; `mfif info` says what is missing"
    if wanted not in onnxruntime.get_available_providers():
        raise RuntimeError(problem)
    if wanted == "CUDAExecutionProvider":
        onnxruntime.preload_dlls()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    options.log_severity_level = 4
    # Its idle threads would go on spinning, and starve the kernels that run next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model, options, providers, enable_fallback=False)
    if session.get_providers()[0] != wanted:
        raise RuntimeError(problem)
    return session


def _abandon() -> None:
    """Forget a parent's sessions. Freeing them would wait for threads that the fork left behind."""
    for entry in _loaded.values():
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(entry))
    _loaded.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon)
