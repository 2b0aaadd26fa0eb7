"""From a PyTorch module to an ONNX file that stock ONNX Runtime runs, and if wanted mfif's own runtime."""

import copy
import logging
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx
import onnx.parser
import torch
from torch import Tensor, nn

from mfif.models.graph import FORMAT, FORMAT_KEY, PADDED, STRIDE
from mfif.models.nn._onnx_functions import OPSET, define


def export(
    module: nn.Module,
    example: Tensor | Sequence[Tensor],
    path: str | os.PathLike[str],
    *,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    metadata: Mapping[str, str] | None = None,
    padded: bool = False,
) -> None:
    """Write a network that may hold edge-aware filters as one ONNX file, which needs no custom operator.

    Parameters
    ----------
    module : torch.nn.Module
        A copy of it is exported, on the CPU and in evaluation mode.
    example : tensor or sequence of tensors
        Its arguments. The batch size, height and width of (N, C, H, W) ones stay free where it allows.
    path : path
        The file to write or replace.
    inputs, outputs : sequence of str, optional
        Names for the file's tensors. By default those of the arguments of ``forward``, and ``output``.
    metadata : mapping of str to str, optional
        Stored in the file.
    padded : bool
        For a fully convolutional network that takes multiples of 16 as height and width, as `example` has
        them. The file pads inputs of any size, and crops the outputs. `inputs` and `outputs` must be named.

    Examples
    --------
    >>> import torch
    >>> from mfif.models.nn import EdgeAware, export
    >>> export(EdgeAware(3), torch.rand(1, 3, 32, 32), "layer.onnx")
    """
    tensors = tuple(x.detach().cpu() for x in ([example] if isinstance(example, Tensor) else example))
    module, properties = copy.deepcopy(module).cpu().eval(), dict(metadata or {})
    if not padded:
        model = _traced(module, tensors, inputs, outputs or ["output"], free=True)
    elif inputs and outputs:
        inner_inputs, inner_outputs = ([name + PADDED for name in end] for end in (inputs, outputs))
        model = _traced(module, tensors, inner_inputs, inner_outputs, free=False)
        model.graph.CopyFrom(_with_padding(model.graph, *tensors[0].shape[2:]))
        properties[FORMAT_KEY] = str(FORMAT)
    else:
        raise ValueError("with padded=True, pass the names of both inputs and outputs")
    graph = model.graph
    graph.ClearField("metadata_props")  # These notes hold the exporting machine's paths.
    for item in (*graph.node, *graph.initializer, *graph.input, *graph.output, *graph.value_info):
        item.ClearField("metadata_props")
    model.functions.extend(define(graph.node))
    model.producer_name, model.producer_version = "mfif", ""
    onnx.helper.set_model_props(model, properties)
    onnx.checker.check_model(model)
    Path(path).write_bytes(model.SerializeToString())


def _traced(
    module: nn.Module,
    example: tuple[Tensor, ...],
    inputs: Sequence[str] | None,
    outputs: Sequence[str],
    free: bool,
) -> onnx.ModelProto:
    sizes = None
    if free:
        sizes = [dict.fromkeys((0, 2, 3) if x.ndim == 4 else (), torch.export.Dim.AUTO) for x in example]
        if all(x.ndim == 4 and len(x) == 1 for x in example):  # PyTorch takes a length of 1 for fixed.
            example = tuple(torch.cat([x, x]) for x in example)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module,
            example,
            input_names=inputs,
            output_names=outputs,
            dynamic_shapes=sizes,
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    return program.model_proto


def _with_padding(core: onnx.GraphProto, height: int, width: int) -> onnx.GraphProto:
    """Let a graph that was traced at this size take any. mfif pads as it fills the inputs, and skips this."""
    weights = {tensor.name for tensor in core.initializer}
    maps = {}
    for value in *core.input, *core.value_info, *core.output:
        if value.name not in weights:
            shape = [dim.dim_value for dim in value.type.tensor_type.shape.dim]
            if len(shape) != 4 or shape[2] * STRIDE % height or shape[2] * width != shape[3] * height:
                raise ValueError(f"{value.name} has shape {shape}, so the network is not fully convolutional")
            side = shape[2] * STRIDE // height  # As `models.graph` reads it
            maps[value.name] = "batch", shape[1], f"{side}*rows", f"{side}*columns"
    inputs, outputs = (
        [value.name.removesuffix(PADDED) for value in end] for end in (core.input, core.output)
    )
    if any(maps[name + PADDED][2] != f"{STRIDE}*rows" for name in inputs):
        raise ValueError("with padded=True, all inputs need the same height and width")

    def declared(names: list[str]) -> str:
        sizes = ("height, width" if maps[n + PADDED][2] == f"{STRIDE}*rows" else "?, ?" for n in names)
        return ", ".join(
            f"float[batch, {maps[n + PADDED][1]}, {s}] {n}" for n, s in zip(names, sizes, strict=True)
        )

    pads = [f'{name}{PADDED} = Pad <mode = "edge"> ({name}, border, "", spatial)' for name in inputs]
    # A smaller output is left as it is, and so covers the padding too.
    crops = [
        f"{name} = Slice({name}{PADDED}, origin, size, spatial)"
        if maps[name + PADDED][2] == f"{STRIDE}*rows"
        else f"{name} = Identity({name}{PADDED})"
        for name in outputs
    ]
    frame = onnx.parser.parse_graph(
        f"""network ({declared(inputs)}) => ({declared(outputs)})
        <int64[1] stride = {{{STRIDE}}}, int64[2] origin = {{0, 0}}, int64[2] spatial = {{2, 3}}> {{
        size = Shape <start = 2> ({inputs[0]})
        lack = Neg(size)
        extra = Mod(lack, stride)
        border = Concat <axis = 0> (origin, extra)
        {" ".join(pads + crops)} }}"""
    )
    return onnx.helper.make_graph(
        [*frame.node[: -len(crops)], *core.node, *frame.node[-len(crops) :]],
        frame.name,
        frame.input,
        frame.output,
        [*frame.initializer, *core.initializer],
        value_info=[
            onnx.helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, s) for n, s in maps.items()
        ],
    )
