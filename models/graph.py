"""A model file: its format, the checks on it, and cutting its graph at the edge-aware nodes.

Kernels have no bounds checks, so no shape leaves this module unchecked.
"""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from mfif.models.schema import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto

FORMAT, FORMAT_KEY = 1, "mfif.format"
PADDED = "_padded"
"""The runtime enters and leaves a graph at its inputs' and outputs' names with this ending."""
STRIDE = 16  # Those tensors have multiples of this as height and width.

# Limits that keep an edited file from taking all memory or time. Trained models stay far below them.
LARGEST_FILE = 256 * 2**20  # In bytes
MOST_VALUES = 4096  # In all feature maps together, for each pixel. Y-Net has about 100.
MOST_ITERATIONS = 16  # Of an edge-aware node. Each reaches half as far as the one before.


class Map(NamedTuple):
    """The shape of a feature map, for any size of input."""

    channels: int
    side: int
    """Its rows for every `STRIDE` rows of the input, and likewise its columns."""

    def shape(self, height: int, width: int) -> tuple[int, int, int, int]:
        """Return the shape for an input of this size."""
        return 1, self.channels, height // STRIDE * self.side, width // STRIDE * self.side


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
    maps: dict[str, Map]
    """The feature maps that pass between steps."""
    shipped: bool
    """Whether the file is part of mfif, whose tests have made the slow checks on it."""


class _Unsound(ValueError):
    """Says what is wrong with a model."""


def padded(length: int) -> int:
    """Return the least height or width that a network takes and that holds `length`."""
    return -(-length // STRIDE) * STRIDE


def read(path: Path, kind: str = "Y-Net") -> Graph:
    """Read and check a model. `kind` is what messages call the model that was expected."""
    problem, remedy = f"{path} is not a {kind} model", "pass an .onnx file that `mfif train` wrote"
    try:
        if not path.is_file() or path.stat().st_size > LARGEST_FILE:
            raise _Unsound(f"it is not a file of at most {LARGEST_FILE >> 20} MiB")
        model = ModelProto.FromString(path.read_bytes())
        version = int({entry.key: entry.value for entry in model.metadata_props}[FORMAT_KEY])
        if version <= FORMAT:
            return _cut(model, shipped=path.parent == Path(__file__).parent)
    except _Unsound as error:
        path.stat()  # A missing file has an error of its own.
        raise ValueError(f"{problem}: {error}; {remedy}") from error
    except (DecodeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{problem}; {remedy}") from error
    raise ValueError(f"{path} has model format {version}, and this mfif reads {FORMAT}; upgrade mfif")


def _cut(model: ModelProto, shipped: bool) -> Graph:
    values = {value.name: value for value in model.graph.value_info}
    given, results = (
        [value.name + PADDED for value in end] for end in (model.graph.input, model.graph.output)
    )
    nodes = _needed(list(model.graph.node), given, set(results))
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    maps = {name: _map(values[name]) for name in _computed(nodes, given, results, constants)}
    if sum(channels * side**2 for channels, side in maps.values()) > MOST_VALUES * STRIDE**2:
        raise _Unsound(f"its feature maps hold over {MOST_VALUES} values for each pixel")
    for tensor in constants.values():
        _check_weights(tensor)

    def piece(run: list[NodeProto], later: list[NodeProto]) -> Piece:
        made, used = {name for n in run for name in n.output}, {name for n in run for name in n.input}
        wanted = {*results, *(name for node in later for name in node.input)}
        inputs, outputs = sorted((used - made) & maps.keys()), sorted(made & wanted)
        graph = GraphProto(
            name="piece",
            node=run,
            input=[values[name] for name in inputs],
            output=[values[name] for name in outputs],
            initializer=[tensor for name, tensor in constants.items() if name in used],
            # ONNX Runtime folds a sum into a convolution only if it knows that the shapes agree.
            value_info=[values[name] for name in sorted(made - wanted)],
        )
        part = ModelProto(graph=graph, opset_import=model.opset_import, ir_version=model.ir_version)
        result = Piece(part.SerializeToString(), inputs, outputs)
        if not shipped:
            check_shapes(result)
        return result

    cuts = [i for i, node in enumerate(nodes) if node.domain == "mfif"]
    steps: list[Piece | EdgeAware] = []
    for start, stop in zip([-1, *cuts], [*cuts, len(nodes)], strict=True):
        if run := nodes[start + 1 : stop]:
            steps.append(piece(run, nodes[stop:]))
        if stop < len(nodes):
            steps.append(_edge_aware(nodes[stop], maps))
    shared = given + [name for s in steps for name in (s.outputs if isinstance(s, Piece) else [s.output])]
    return Graph(steps, given, results, {name: maps[name] for name in shared}, shipped)


def _needed(nodes: list[NodeProto], given: list[str], wanted: set[str]) -> list[NodeProto]:
    """Return the nodes that lead from `given` to `wanted`, in their order."""
    kept, wanted = [], set(wanted)
    for node in reversed(nodes):
        if wanted.intersection(node.output).difference(given):
            kept.append(node)
            wanted.update(filter(None, node.input))
    return kept[::-1]


def _computed(
    nodes: list[NodeProto], given: list[str], results: list[str], constants: dict[str, TensorProto]
) -> set[str]:
    """Return the names of all feature maps. Each must be written once, and before it is read."""
    written = set(given)
    for node in nodes:
        if missing := set(filter(None, node.input)) - written - constants.keys():
            raise _Unsound(f"nothing computes {min(missing)!r}")
        if any(attribute.HasField("g") or attribute.HasField("t") for attribute in node.attribute):
            raise _Unsound(f"its {node.op_type} node holds a graph or a tensor of its own")
        for name in node.output:
            if name in written or name in constants:
                raise _Unsound(f"{name!r} is computed twice")
            written.add(name)
    if len(set(given)) < len(given) or not written.difference(given).issuperset(results):
        raise _Unsound("its outputs are not computed from distinct inputs")
    return written


def _map(value: ValueInfoProto) -> Map:
    _, channels, rows, columns = value.type.tensor_type.shape.dim
    sides = re.fullmatch(r"(\d\d?)\*rows \1\*columns", f"{rows.dim_param} {columns.dim_param}")
    floats = value.type.tensor_type.elem_type == TensorProto.FLOAT
    if not (floats and channels.dim_value > 0 and sides and 0 < int(sides[1]) <= STRIDE):
        raise _Unsound(f"{value.name!r} is not a float32 feature map of at most the input's size")
    return Map(channels.dim_value, int(sides[1]))


def _check_weights(tensor: TensorProto) -> None:
    if tensor.data_location != TensorProto.DEFAULT:
        raise _Unsound(f"{tensor.name!r} is kept in another file")
    if tensor.data_type == TensorProto.FLOAT:
        weights = np.frombuffer(tensor.raw_data, "<f4") if tensor.raw_data else np.array(tensor.float_data)
        if not np.isfinite(weights).all():
            raise _Unsound(f"the weights {tensor.name!r} hold NaN or infinity")


def _edge_aware(node: NodeProto, maps: dict[str, Map]) -> EdgeAware:
    settings = {attribute.name: attribute for attribute in node.attribute}
    distance, iterations = settings["distance"].s, settings["iterations"].i
    (features, guide, sigmas), (output,) = node.input, node.output
    if node.op_type != "EdgeAware" or distance not in (b"wang", b"gastal"):
        raise _Unsound(f"{output!r} comes from an unknown operator or distance")
    if not 1 <= iterations <= MOST_ITERATIONS:
        raise _Unsound(f"an edge-aware node has {iterations} iterations, and not 1 to {MOST_ITERATIONS}")
    side = maps[features].side
    if (maps[output], maps[guide].side, maps[sigmas]) != (maps[features], side, Map(2, side)):
        raise _Unsound(f"the inputs and output of edge-aware node {output!r} differ in size or channels")
    return EdgeAware(features, guide, sigmas, output, distance == b"wang", iterations)


def check_shapes(piece: Piece) -> None:
    """Raise unless a piece's operators give the shapes that the file declares, at two sizes."""
    from onnx import checker, shape_inference

    for size in (STRIDE, 2 * STRIDE), (5 * STRIDE, 3 * STRIDE):
        model = ModelProto.FromString(piece.model)
        for value in *model.graph.input, *model.graph.value_info, *model.graph.output:
            for dim, length in zip(value.type.tensor_type.shape.dim, _map(value).shape(*size), strict=True):
                dim.dim_value = length
        try:
            shape_inference.infer_shapes(model.SerializeToString(), check_type=True, strict_mode=True)
        except (shape_inference.InferenceError, checker.ValidationError) as error:
            raise _Unsound(f"its shapes do not agree ({' '.join(str(error).split())[:200]})") from error
