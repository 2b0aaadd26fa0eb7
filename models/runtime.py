"""Running a network: convolutions in ONNX Runtime and edge-aware nodes in the kernels, on shared buffers."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from mfif.kernels.domain_transform.edge_aware import edge_aware
from mfif.kernels.fusion.decision import PLANES
from mfif.kernels.fusion.restoration import INPUT_PLANES, OUTPUT_PLANES
from mfif.kernels.runtime.backend import CPU, Backend
from mfif.kernels.runtime.value_check import all_within
from mfif.models.graph import STRIDE, EdgeAware, Map, Piece
from mfif.models.sessions import Loaded, load, provider_for

YNET = Path(__file__).with_name("ynet.onnx")
RESTORER = Path(__file__).with_name("restoration.onnx")
LARGEST_SPARE = 600_000  # In pixels
LARGEST_OUTPUT = 1e15  # Kernels square a network's output in float32, which ends at 3e38.

_spare: dict["Kind", tuple[object, "Network"]] = {}


class Kind(NamedTuple):
    """What the caller will write to a network and read from it. A file that differs is refused."""

    name: str
    inputs: tuple[Map, ...]
    outputs: tuple[Map, ...]
    margin: int
    """The pixels that a tile needs on each side."""
    tile: int
    """About the most pixels that it sees at once on the CPU."""


DECISION = Kind("Y-Net", (Map(PLANES, STRIDE),) * 2, (Map(1, STRIDE),), 160, 1_500_000)
# It runs only once, so mapping fresh memory for large tiles would cost more than their margins save.
RESTORATION = Kind("restoration", (Map(INPUT_PLANES, STRIDE),), (Map(OUTPUT_PLANES, STRIDE),), 48, 330_000)


@contextlib.contextmanager
def borrow(
    backend: Backend, model: Path, height: int, width: int, kind: Kind = DECISION
) -> Iterator["Network"]:
    """Lend a `Network`. The last small one of a kind is kept: fresh memory adds a third to a small job."""
    key = id(load(model, provider_for(backend), kind.name)[1]), type(backend), height, width
    made_for, network = _spare.pop(kind, (None, None))
    if network is None or made_for != key:
        network = Network(backend, model, height, width, kind)
    yield network
    if height * width <= LARGEST_SPARE:
        _spare[kind] = key, network


def check_model(model: Path, kind: Kind) -> None:
    """Raise unless a file holds a sound model of that kind."""
    _load(CPU, model, kind)


def _load(backend: Backend, model: Path, kind: Kind) -> Loaded:
    graph, sessions = load(model, provider_for(backend), kind.name)
    ends = tuple(tuple(graph.maps[name] for name in end) for end in (graph.inputs, graph.outputs))
    if ends != (kind.inputs, kind.outputs):
        raise ValueError(f"{model} is not a {kind.name} model: it has other inputs or outputs")
    return graph, sessions


class Network:
    """A model bound to buffers of one size. Fill `inputs`, call `run`, and read `outputs`.

    Sessions are shared, but each thread needs its own buffers. See `borrow`.
    """

    def __init__(self, backend: Backend, model: Path, height: int, width: int, kind: Kind = DECISION) -> None:
        provider = provider_for(backend)
        graph, self._sessions = _load(backend, model, kind)
        self.backend, self._model, self._shipped = backend, model, graph.shipped
        self.nodes = [step for step in graph.steps if isinstance(step, EdgeAware)]
        self.buffers = {name: provider.empty(each.shape(height, width)) for name, each in graph.maps.items()}
        self.inputs = [self.buffers[name] for name in graph.inputs]
        self.outputs = [self.buffers[name] for name in graph.outputs]
        self._steps = [
            provider.bind(self._sessions[step.model], step, self.buffers, model)
            if isinstance(step, Piece)
            else self._filter(step)
            for step in graph.steps
        ]

    def run(self) -> None:
        """Compute `outputs` from `inputs`."""
        for step in self._steps:
            step()
        if not self._shipped and not all(all_within(self.backend, x, LARGEST_OUTPUT) for x in self.outputs):
            raise ValueError(
                f"{self._model} gives NaN or infinity; its training has diverged, or it is damaged"
            )

    def _filter(self, node: EdgeAware) -> Callable[[], object]:
        features, guide, out = (
            self.buffers[name].reshape(*self.buffers[name].shape, 1)
            for name in (node.features, node.guide, node.output)
        )
        arguments = self.backend, features, guide, self.buffers[node.sigmas], node.iterations
        return functools.partial(edge_aware, *arguments, wang=node.wang, out=out)
