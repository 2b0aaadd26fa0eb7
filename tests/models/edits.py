"""Random edits to a model file. ``python -m tests.models.edits FIRST_SEED SECONDS`` fuzzes the loader."""

import collections
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx

import mfif
from mfif.models.runtime import YNET

NUMBERS = [0, 1, 2, 3, -1, 7, 16, 17, 1000, 10**9, 2**62]
FLOATS = [np.nan, np.inf, 0, -1, 3, 1e6, 3e38]
FRAMES = np.random.default_rng(0).integers(0, 256, (2, 40, 56, 3), np.uint8)


def edited(seed):
    """Return the contents of the shipped model after one or two edits."""
    rng, model = np.random.default_rng(seed), onnx.load(YNET)
    graph = model.graph

    def any_of(items):
        return items[rng.integers(len(items))]

    def node():
        ours = [node for node in graph.node if node.domain == "mfif"]
        return any_of(ours if ours and rng.random() < 0.4 else graph.node)

    def rewire():
        ends = any_of([node().input, node().input, node().output])
        ends[rng.integers(len(ends))] = any_of([*graph.value_info, *graph.initializer]).name

    def set_attribute():
        for attribute in rng.permutation(node().attribute)[:1]:
            attribute.i, attribute.ints[:] = any_of(NUMBERS), [any_of(NUMBERS) for _ in attribute.ints]

    def declare_shape():
        dim = any_of(any_of(graph.value_info).type.tensor_type.shape.dim)
        if dim.dim_param:
            dim.dim_param = f"{any_of(NUMBERS)}*{any_of(['rows', 'columns'])}"
        else:
            dim.dim_value = any_of(NUMBERS)

    def declare_size():
        dims, side = any_of(graph.value_info).type.tensor_type.shape.dim, any_of(NUMBERS)
        dims[2].dim_param, dims[3].dim_param = f"{side}*rows", f"{side}*columns"

    def set_weights():
        small = [tensor for tensor in graph.initializer if np.prod(tensor.dims) <= 8]
        tensor = any_of(any_of([small, graph.initializer]))
        values = onnx.numpy_helper.to_array(tensor).copy()
        values.flat[rng.integers(values.size) :] = any_of(FLOATS if values.dtype.kind == "f" else NUMBERS)
        tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))

    def rename_operator():
        node().op_type = any_of(
            ["Relu", "Exp", "Log", "Pad", "Tile", "Expand", "Loop", "EdgeAware", "Weights"]
        )

    def remove():
        items = any_of([graph.node, graph.initializer, graph.value_info, graph.input, node().input])
        del items[rng.integers(len(items))]

    def retype():
        any_of(graph.value_info).type.tensor_type.elem_type = rng.integers(17)

    edits = [rewire, set_attribute, declare_shape, declare_size, set_weights, rename_operator, remove, retype]
    if rng.random() < 0.8:
        for _ in range(any_of([1, 1, 2])):
            any_of(edits)()
        return model.SerializeToString()
    content = np.frombuffer(model.SerializeToString(), np.uint8).copy()
    content[rng.integers(-30_000, 20_000, 2)] = rng.integers(256, size=2)  # Weights fill the middle.
    return content.tobytes()


def outcome(seed, path):
    """Fuse with an edited model. Raise unless that gives a selection of the frames or a one-line error."""
    path.write_bytes(edited(seed))
    try:
        fusion = mfif.fuse(FRAMES, model=path, align=False, full_output=True)
    except (ValueError, RuntimeError) as error:
        message = str(error)
    else:
        assert (fusion.image == FRAMES).all(-1).any(0).all()
        assert np.isfinite(fusion.confidence).all()
        return "fused"
    assert path.name in message, message
    assert "\n" not in message, message
    return "refused"


if __name__ == "__main__":
    seed, counts, end = int(sys.argv[1]), collections.Counter(), time.process_time() + float(sys.argv[2])
    with tempfile.TemporaryDirectory() as folder:
        while time.process_time() < end:
            print(f"\rseed {seed}", end="", file=sys.stderr)
            counts[outcome(seed, path := Path(folder, f"{seed}.onnx"))] += 1
            path.unlink()
            seed += 1
    print(f"\n{dict(counts)}")
