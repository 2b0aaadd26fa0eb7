"""Running a network: convolutions in ONNX Runtime and edge-aware nodes in the kernels, on shared buffers."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mfif.kernels.domain_transform.edge_aware import edge_aware
from mfif.kernels.runtime.backend import Backend
from mfif.models.graph import STRIDE, EdgeAware, Piece
from mfif.models.sessions import load

YNET = Path(__file__).with_name("ynet.onnx")
LARGEST_SPARE = 600_000  # In pixels

_spare: dict[Any, "Network"] = {}


@contextlib.contextmanager
def borrow(backend: Backend, model: Path, height: int, width: int) -> Iterator["Network"]:
    """Lend a `Network`. The last small one is kept, as fresh memory would add a third to a small job."""
    key = id(load(model, backend)[1]), type(backend), height, width
    network = _spare.pop(key, None) or Network(backend, model, height, width)
    yield network
    if height * width <= LARGEST_SPARE:
        _spare.clear()
        _spare[key] = network


class Network:
    """A model bound to buffers of one size. Fill `inputs`, call `run`, and read `outputs`.

    Sessions are shared, but each thread needs its own buffers. See `borrow`.
    """

    def __init__(self, backend: Backend, model: Path, height: int, width: int) -> None:
        graph, self._sessions = load(model, backend)
        self.backend = backend
        self.nodes = [step for step in graph.steps if isinstance(step, EdgeAware)]
        self.buffers = {
            name: backend.shared((1, channels, height // STRIDE * rows, width // STRIDE * rows))
            for name, (channels, rows) in graph.maps.items()
        }
        self.inputs = [self.buffers[name] for name in graph.inputs]
        self.outputs = [self.buffers[name] for name in graph.outputs]
        self._steps = [
            self._bind(step, session) if isinstance(step, Piece) else self._filter(step)
            for step, session in zip(graph.steps, self._sessions, strict=True)
        ]

    def run(self) -> None:
        for step in self._steps:
            step()

    def _bind(self, piece: Piece, session: Any) -> Callable[[], Any]:
        binding = session.io_binding()
        for bind, names in (binding.bind_input, piece.inputs), (binding.bind_output, piece.outputs):
            for name in names:
                buffer = self.buffers[name]
                bind(name, *self.backend.place(), np.float32, buffer.shape, self.backend.address(buffer))
        return functools.partial(self.backend.run_session, session, binding)

    def _filter(self, node: EdgeAware) -> Callable[[], Any]:
        features, guide, out = (
            self.buffers[name].reshape(*self.buffers[name].shape, 1)
            for name in (node.features, node.guide, node.output)
        )
        arguments = self.backend, features, guide, self.buffers[node.sigmas], node.iterations
        return functools.partial(edge_aware, *arguments, wang=node.wang, out=out)
