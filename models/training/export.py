"""From a trained network to an ONNX file that both our runtime and stock ONNX Runtime can run."""

import copy
import logging
import warnings

import onnx
import onnx.parser
import torch

from mfif.kernels.domain_transform.formulas import first_decay
from mfif.kernels.fusion.decision import PLANES
from mfif.models.graph import FORMAT, FORMAT_KEY, STRIDE
from mfif.models.training.layers import ITERATIONS, Conv, Distance
from mfif.models.training.network import YNet

INPUTS, OUTPUT = ("a_padded", "b_padded"), "logit_padded"

OPSET = 18

_DISTANCES = {
    "wang": """
        slopes = ReduceSumSquare(slope, one_axis)
        far = Gather <axis = 2> (slope, next)
        bend = Sub(far, slope)
        bends = ReduceL1(bend, one_axis)
        scaled = Mul(ratio, slopes)
        inside = Add(scaled, one)
        length = Sqrt(inside)
        gain = Add(ratio, sigma_r)
        twice = Mul(gain, bends)
        half = Constant <value_float = 0.5> ()
        curvature = Mul(twice, half)
        distance = Add(length, curvature)""",
    "gastal": """
        steps = ReduceL1(slope, one_axis)
        scaled = Mul(ratio, steps)
        distance = Add(scaled, one)""",
}

# The weights down columns, and the recursion down and up them. Rows are the same, transposed.
_WEIGHTS = """Weights (guide, sigmas) => (weights) {{
    one = Constant <value_float = 1.0> ()
    unit = Constant <value_int = 1> ()
    zero = Constant <value_int = 0> ()
    one_axis = Constant <value_ints = [1]> ()
    rows = Shape <start = 2, end = 3> (guide)
    height = Squeeze(rows)
    last = Sub(height, unit)
    here = Range(zero, height, unit)
    after = Add(here, unit)
    next = Min(after, last)
    near = Gather <axis = 2> (guide, next)
    slope = Sub(near, guide)
    sigma_s, sigma_r = Split <axis = 1, num_outputs = 2> (sigmas)
    ratio = Div(sigma_s, sigma_r)
    {distance}
    decay = Constant <value_float = {decay}> ()
    rate = Div(decay, sigma_s)
    exponent = Mul(rate, distance)
    weights = Exp(exponent)
}}"""
_STEP = """body = step (neighbour, value, weight) => (carried, result) {
        gap = Sub(neighbour, value)
        pull = Mul(weight, gap)
        carried = Add(value, pull)
        result = Identity(carried)
    }, num_scan_inputs = 2, scan_input_axes = [2, 2], scan_output_axes = [2]"""
_COLUMNS = f"""Columns (image, weights) => (filtered) {{
    first = Constant <value_int = 0> ()
    shift = Constant <value_ints = [0, 0, 1, 0, 0, 0, -1, 0]> ()
    before = Pad(weights, shift)
    top = Gather <axis = 2> (image, first)
    bottom, forward = Scan <{_STEP}> (top, image, before)
    end, filtered = Scan <{_STEP}, scan_input_directions = [1, 1], scan_output_directions = [1]>
        (bottom, forward, weights)
}}"""


def _functions(distance: Distance) -> list[onnx.FunctionProto]:
    """Define `mfif.EdgeAware` in standard operators, for this model's distance and iterations."""
    swap = "Transpose <perm = [0, 1, 3, 2]>"
    lines = [f"guide_t = {swap} (guide)", f"sigmas_t = {swap} (sigmas)"]
    lines += ["across0 = mfif.Weights(guide_t, sigmas_t)", "down0 = mfif.Weights(guide, sigmas)"]
    for k in range(ITERATIONS):
        if k:
            lines += [f"{w}{k} = Mul({w}{k - 1}, {w}{k - 1})" for w in ("across", "down")]
        lines += [f"t{k} = {swap} (x{k})", f"rows{k} = mfif.Columns(t{k}, across{k})"]
        lines += [f"u{k} = {swap} (rows{k})", f"x{k + 1} = mfif.Columns(u{k}, down{k})"]
    layer = f"EdgeAware <distance, iterations> (x0, guide, sigmas) => (x{ITERATIONS}) {{ {' '.join(lines)} }}"
    weights = _WEIGHTS.format(distance=_DISTANCES[distance], decay=first_decay(ITERATIONS))
    header = f'<domain: "mfif", opset_import: ["" : {OPSET}, "mfif" : 1]>'
    return [onnx.parser.parse_function(header + text) for text in (weights, _COLUMNS, layer)]


# Lets stock runtimes pass any size. Ours pads as it prepares the planes, and skips these nodes.
_FRAME = f"""Y_Net (float[batch, {PLANES}, height, width] a, float[batch, {PLANES}, height, width] b)
    => (float[batch, 1, height, width] logit)
    <int64[1] stride = {{{STRIDE}}}, int64[2] origin = {{0, 0}}, int64[2] spatial = {{2, 3}}> {{
    size = Shape <start = 2> (a)
    lack = Neg(size)
    extra = Mod(lack, stride)
    border = Concat <axis = 0> (origin, extra)
    {INPUTS[0]} = Pad <mode = "edge"> (a, border, "", spatial)
    {INPUTS[1]} = Pad <mode = "edge"> (b, border, "", spatial)
    logit = Slice({OUTPUT}, origin, size, spatial)
}}"""


def _frozen(network: YNet) -> YNet:
    """Return a copy on the CPU whose convolutions hold their plain weights."""
    network = copy.deepcopy(network).cpu().eval().requires_grad_(False)
    for conv in network.modules():
        if isinstance(conv, Conv):
            conv.plain = torch.nn.ParameterList(x.contiguous() for x in conv.dense())
            conv.__dict__["dense"] = lambda conv=conv: tuple(conv.plain)
    return network


def _feature_maps(core: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Restate the shapes of a graph traced at one `STRIDE` for any size, as `models.graph` reads them."""
    weights, maps = {tensor.name for tensor in core.initializer}, []
    for value in *core.input, *core.value_info, *core.output:
        if value.name not in weights:
            _, channels, rows, columns = (dim.dim_value for dim in value.type.tensor_type.shape.dim)
            shape = "batch", channels, f"{rows}*rows", f"{columns}*columns"
            maps.append(onnx.helper.make_tensor_value_info(value.name, onnx.TensorProto.FLOAT, shape))
    return maps


def export(network: YNet) -> bytes:
    """Return the contents of the network's ONNX file."""
    example = [torch.zeros(1, PLANES, STRIDE, STRIDE) for _ in INPUTS]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _frozen(network),
            tuple(example),
            input_names=INPUTS,
            output_names=[OUTPUT],
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    core, graph = program.model_proto.graph, onnx.parser.parse_graph(_FRAME)
    *padding, crop = graph.node
    for item in (*core.node, *core.initializer):  # These notes hold the training machine's paths.
        item.ClearField("metadata_props")
    graph = onnx.helper.make_graph(
        [*padding, *core.node, crop],
        graph.name,
        graph.input,
        graph.output,
        [*graph.initializer, *core.initializer],
        value_info=_feature_maps(core),
    )
    distance = network.head.distance
    model = onnx.helper.make_model(
        graph,
        opset_imports=[onnx.helper.make_opsetid("", OPSET), onnx.helper.make_opsetid("mfif", 1)],
        functions=[] if distance == "none" else _functions(distance),
        ir_version=10,
        producer_name="mfif",
    )
    onnx.helper.set_model_props(model, {FORMAT_KEY: str(FORMAT)})
    onnx.checker.check_model(model)
    return model.SerializeToString()
