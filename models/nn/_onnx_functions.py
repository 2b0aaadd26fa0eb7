"""The node `mfif.EdgeAware` defined in standard operators, for runtimes that lack our kernels."""

from collections.abc import Iterable

import onnx
import onnx.parser

from mfif.kernels.domain_transform.formulas import first_decay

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
_WEIGHTS = """Weights_{name} (guide, sigmas, decay) => (weights) {{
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


def _parsed(text: str) -> onnx.FunctionProto:
    return onnx.parser.parse_function(f'<domain: "mfif", opset_import: ["" : {OPSET}, "mfif" : 1]>{text}')


def _edge_aware(distance: str, iterations: int) -> onnx.FunctionProto:
    swap, weights = "Transpose <perm = [0, 1, 3, 2]>", f"mfif.Weights_{distance}"
    lines = [f"decay = Constant <value_float = {first_decay(iterations)}> ()"]
    lines += [f"guide_t = {swap} (guide)", f"sigmas_t = {swap} (sigmas)"]
    lines += [f"across0 = {weights}(guide_t, sigmas_t, decay)", f"down0 = {weights}(guide, sigmas, decay)"]
    for k in range(iterations):
        if k:
            lines += [f"{w}{k} = Mul({w}{k - 1}, {w}{k - 1})" for w in ("across", "down")]
        lines += [f"t{k} = {swap} (x{k})", f"rows{k} = mfif.Columns(t{k}, across{k})"]
        lines += [f"u{k} = {swap} (rows{k})", f"x{k + 1} = mfif.Columns(u{k}, down{k})"]
    body = " ".join(lines)
    return _parsed(f"EdgeAware <distance, iterations> (x0, guide, sigmas) => (x{iterations}) {{ {body} }}")


def define(nodes: Iterable[onnx.NodeProto]) -> list[onnx.FunctionProto]:
    """Return the functions that these nodes call. Each further setting among them becomes an overload."""
    layers: dict[tuple[str, int], onnx.FunctionProto] = {}
    for node in nodes:
        if node.domain == "mfif":
            attributes = {attribute.name: attribute for attribute in node.attribute}
            setting = attributes["distance"].s.decode(), attributes["iterations"].i
            if setting not in layers:
                layers[setting] = _edge_aware(*setting)
                layers[setting].overload = "{}_{}".format(*setting) if len(layers) > 1 else ""
            node.overload = layers[setting].overload
    distances = sorted({distance for distance, _ in layers})
    weights = [_parsed(_WEIGHTS.format(name=name, distance=_DISTANCES[name])) for name in distances]
    return [*weights, _parsed(_COLUMNS), *layers.values()] if layers else []
