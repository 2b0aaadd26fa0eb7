"""No model file reaches a kernel unchecked, and ONNX Runtime's errors become plain ones."""

import numpy as np
import onnx
import pytest

import mfif
from mfif.kernels.runtime.backend import CPU
from mfif.models import graph, sessions
from mfif.models.runtime import DECISION, YNET, Network
from tests.models.edits import FRAMES, outcome

SHIPPED = sorted(YNET.parent.glob("*.onnx"))


def test_an_edited_model_fuses_or_is_refused(tmp_path):
    assert {outcome(seed, tmp_path / f"{seed}.onnx") for seed in range(40)} == {"fused", "refused"}


def edge_aware(model):
    return next(node for node in model.graph.node if node.domain == "mfif")


def set_weights(model, value):
    for tensor in model.graph.initializer:
        if len(tensor.dims) == 4:
            tensor.CopyFrom(onnx.numpy_helper.from_array(np.full(tensor.dims, value, "f"), tensor.name))


def set_iterations(model, count):
    next(item for item in edge_aware(model).attribute if item.name == "iterations").i = count


def set_input(model, number, source):
    inputs = edge_aware(model).input
    inputs[number] = inputs[source] if isinstance(source, int) else source


def set_strides(model):
    conv = next(node for node in model.graph.node if node.op_type == "Conv")
    next(item for item in conv.attribute if item.name == "strides").ints[:] = [3, 3]


def move_weights_out(model):
    model.graph.initializer[-1].data_location = onnx.TensorProto.EXTERNAL


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda model: set_weights(model, np.nan), "hold NaN"),
        (lambda model: set_weights(model, 1e30), "gives NaN or infinity"),
        (lambda model: set_iterations(model, 10**9), "1000000000 iterations"),
        (lambda model: set_iterations(model, 0), "0 iterations"),
        (lambda model: set_input(model, 1, "a_padded"), "differ in size or channels"),
        (lambda model: set_input(model, 2, 0), "differ in size or channels"),
        (lambda model: set_input(model, 0, "logit_padded"), "nothing computes"),
        (set_strides, "shapes do not agree"),
        (move_weights_out, "another file"),
    ],
)
def test_the_fault_is_named(edit, message, tmp_path):
    model = onnx.load(YNET)
    edit(model)
    (tmp_path / "own.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(ValueError, match=rf"own\.onnx.*{message}"):
        mfif.fuse(FRAMES, model=tmp_path / "own.onnx")


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.name)
def test_a_shipped_model_passes_the_checks_that_it_is_spared(path, tmp_path):
    copy = tmp_path / path.name
    copy.write_bytes(path.read_bytes())
    assert graph.read(copy)._replace(shipped=True) == graph.read(path)
    if path != YNET:
        with pytest.raises(ValueError, match="is not a Y-Net model"):
            mfif.fuse(FRAMES, model=copy)


def test_a_model_of_another_kind_is_refused():
    with pytest.raises(ValueError, match="is not a denoising model: it has other inputs or outputs"):
        Network(CPU, YNET, 16, 16, DECISION._replace(name="denoising", inputs=DECISION.inputs[:1]))


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Failed to allocate memory for requested buffer of size 1024", MemoryError),
        ("CUDA failure 2: out of memory ; GPU=0", MemoryError),
        ("CUDNN failure 4001: CUDNN_STATUS_ALLOC_FAILED", MemoryError),
        (
            "Non-zero status code returned while running Conv node.\nCUDNN_STATUS_EXECUTION_FAILED",
            RuntimeError,
        ),
    ],
)
def test_an_error_of_onnx_runtime_is_one_plain_line(text, kind, monkeypatch):
    class EPFail(Exception):
        pass

    def fail(*_):
        raise EPFail(text)

    monkeypatch.setattr(sessions.InferenceSession, "run_with_iobinding", fail)
    with pytest.raises(kind, match=r"^ONNX Runtime [^\n]*ynet\.onnx[^\n]*$"):
        mfif.fuse(FRAMES, align=False)
