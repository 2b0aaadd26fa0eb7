"""From a Y-Net to its ONNX file, and back to a network that can be trained further."""

import copy
from collections.abc import Iterable
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from mfif.kernels.fusion.decision import PLANES
from mfif.models import graph
from mfif.models.nn import export
from mfif.models.training.layers import Conv
from mfif.models.training.network import EdgeAwareBlock, Merge, YNet


def save_ynet(network: YNet, path: Path) -> None:
    """Write the file that both mfif and stock ONNX Runtime run."""
    network = copy.deepcopy(network).requires_grad_(False)
    for conv in list(network.modules()):
        if isinstance(conv, Conv):
            conv.freeze()
    example = [torch.zeros(1, PLANES, graph.STRIDE, graph.STRIDE) for _ in "ab"]
    export(network, example, path, inputs=["a", "b"], outputs=["logit"], padded=True)


def _convolutions(network: YNet) -> list[list[Conv]]:
    """List the layers in the order that they first run. Those of one group share a node of the file."""
    groups: list[list[Conv]] = []
    for stage, join in zip(network.encoder, network.joins, strict=True):
        groups += _singly([*stage.children(), join])
    fine, middle, deepest = network.decoder
    *coarse, coarsest = deepest.children()
    groups += _singly(coarse)
    for layer, merge in (coarsest, network.merges[1]), (middle, network.merges[0]):
        assert isinstance(layer, EdgeAwareBlock)
        assert isinstance(merge, Merge)
        groups += [[layer.features, layer.guide, layer.sigma], [layer.local], [layer.back]]
        groups += [[merge.skip], [merge.up]]
    head = network.head
    return [*groups, *_singly(fine.children()), [head.logit, head.guide, head.sigma]]


def _singly(layers: Iterable[nn.Module]) -> list[list[Conv]]:
    return [[layer] for layer in layers if isinstance(layer, Conv)]


def _read(path: Path) -> onnx.ModelProto:
    graph.read(path)  # Checks the file's size and format
    return onnx.load_model_from_string(path.read_bytes())


def stored_convolutions(path: Path) -> list[tuple[Tensor, Tensor | None]]:
    """Return each convolution's weight and bias, once each, in the order that they first run."""
    model = _read(path)
    tensors = {t.name: torch.tensor(onnx.numpy_helper.to_array(t)) for t in model.graph.initializer}
    nodes = {node.input[1]: node.input[2:] for node in model.graph.node if node.op_type == "Conv"}
    return [(tensors[weight], tensors[bias[0]] if bias else None) for weight, bias in nodes.items()]


@torch.no_grad()
def load_ynet(path: Path) -> YNet:
    """Return the Y-Net that the ONNX file holds."""
    model = _read(path)
    distances = [a.s.decode() for node in model.graph.node for a in node.attribute if a.name == "distance"]
    network, stored = YNet(distances[0] if distances else "none"), iter(stored_convolutions(path))
    try:
        for group in _convolutions(network):
            weight, bias = next(stored)
            if group[0] in network.joins:  # One node for each frame
                weight = torch.cat([weight, next(stored)[0]], 1)
            bias = torch.zeros(len(weight)) if bias is None else bias
            rows = [len(conv.dense()[0]) for conv in group]
            for conv, *parts in zip(group, weight.split(rows), bias.split(rows), strict=True):
                conv.set_dense(*parts)
    except (StopIteration, KeyError, RuntimeError) as error:
        raise ValueError(
            f"{path} is not a Y-Net; pass an .onnx file that `mfif train` wrote for one"
        ) from error
    return network
