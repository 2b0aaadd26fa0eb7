"""The ONNX file's format, and cutting its graph at the edge-aware nodes."""

import functools
import importlib.machinery
import importlib.util
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

FORMAT, FORMAT_KEY = 1, "mfif.format"
PADDED = "_padded"
"""The runtime enters and leaves a graph at its inputs' and outputs' names with this ending."""
STRIDE = 16  # Those tensors have multiples of this as height and width.
LARGEST_FILE = 256 * 2**20


class Piece(NamedTuple):
    """The standard operators between two edge-aware nodes, as a model of their own."""

    model: bytes
    inputs: list[str]
    outputs: list[str]


class EdgeAware(NamedTuple):
    """An `mfif.EdgeAware` node."""

    features: str
    guide: str
    sigmas: str
    output: str
    wang: bool
    iterations: int


class Graph(NamedTuple):
    """A model as steps to run in order."""

    steps: list[Piece | EdgeAware]
    inputs: list[str]
    outputs: list[str]
    maps: dict[str, tuple[int, int]]
    """For each feature map that passes between steps: its channels, and its rows for every `STRIDE`."""


def padded(length: int) -> int:
    """Return the least height or width that a network takes and that holds `length`."""
    return -(-length // STRIDE) * STRIDE


def read(path: Path) -> Graph:
    """Read a model that `mfif train` wrote."""
    problem = f"{path} is not a Y-Net model; pass an .onnx file that `mfif train` wrote"
    if path.stat().st_size > LARGEST_FILE:
        raise ValueError(f"{problem} (this one is over {LARGEST_FILE >> 20} MiB)")
    try:
        model = _schema().ModelProto.FromString(path.read_bytes())
        version = int({entry.key: entry.value for entry in model.metadata_props}[FORMAT_KEY])
        graph = _cut(model) if version == FORMAT else None
    except (DecodeError, KeyError, IndexError, ValueError) as error:
        raise ValueError(problem) from error
    if graph is None:
        raise ValueError(f"{path} has model format {version}, and this mfif reads {FORMAT}; upgrade mfif")
    return graph


@functools.cache
def _schema() -> Any:
    """Load ONNX's protobuf classes alone. Importing the whole package would add half to a short run."""
    package: Any = importlib.util.find_spec("onnx")
    spec: Any = importlib.machinery.PathFinder.find_spec("onnx_ml_pb2", package.submodule_search_locations)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _needed(nodes: list[Any], given: list[str], wanted: set[str]) -> list[Any]:
    """Return the nodes that lead from `given` to `wanted`, in their order."""
    kept, wanted = [], set(wanted)
    for node in reversed(nodes):
        if wanted.intersection(node.output).difference(given):
            kept.append(node)
            wanted.update(node.input)
    return kept[::-1]


def _cut(model: Any) -> Graph:
    values = {value.name: value for value in model.graph.value_info}
    given, results = (
        [value.name + PADDED for value in end] for end in (model.graph.input, model.graph.output)
    )
    nodes = _needed(list(model.graph.node), given, set(results))
    cuts = [i for i, node in enumerate(nodes) if node.domain == "mfif"]
    steps: list[Piece | EdgeAware] = []
    shared = {*given, *results}
    for start, stop in zip([-1, *cuts], [*cuts, len(nodes)], strict=True):
        if run := nodes[start + 1 : stop]:
            made = {name for node in run for name in node.output}
            used = {name for node in run for name in node.input}
            later = {*results, *(name for node in nodes[stop:] for name in node.input)}
            inputs, outputs = sorted((used - made) & values.keys()), sorted(made & later)
            weights = [tensor for tensor in model.graph.initializer if tensor.name in used]
            first, last = ([values[name] for name in names] for names in (inputs, outputs))
            graph = _schema().GraphProto(
                name="piece", node=run, input=first, output=last, initializer=weights
            )
            # ONNX Runtime folds a sum into a convolution only if it knows that the shapes agree.
            graph.value_info.extend(values[name] for name in sorted(made - later))
            piece = _schema().ModelProto(
                graph=graph, opset_import=model.opset_import, ir_version=model.ir_version
            )
            steps.append(Piece(piece.SerializeToString(), inputs, outputs))
            shared.update(outputs)
        if stop < len(nodes):
            settings = {item.name: item.s or item.i for item in nodes[stop].attribute}
            features, guide, sigmas = nodes[stop].input
            output, wang = nodes[stop].output[0], settings["distance"] == b"wang"
            steps.append(EdgeAware(features, guide, sigmas, output, wang, settings["iterations"]))
            shared.add(output)
    dims = {name: values[name].type.tensor_type.shape.dim for name in shared}
    return Graph(
        steps,
        given,
        results,
        {name: (d[1].dim_value, int(d[2].dim_param.removesuffix("*rows"))) for name, d in dims.items()},
    )
