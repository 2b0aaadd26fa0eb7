import numpy as np
import onnx
import onnxruntime
import pytest

import mfif
from mfif.kernels.devices import choose_backend
from mfif.kernels.fusion.network_input import network_input
from mfif.kernels.runtime.backend import CPU
from mfif.models import graph
from mfif.models.runtime import YNET, Network
from mfif.models.sessions import CudaProvider, load
from tests.fusion.scenes import stripes

MIX = np.float32([[0.02, 0, 0], [0, 0.02, 0], [0, 0, 0.02], [120, 110, 100]])


def run(backend, frames, model=None):
    """Return our runtime's input planes and logit, without their padding."""
    height, width = frames.shape[1:3]
    network = Network(backend, model or YNET, graph.padded(height), graph.padded(width))
    for frame, planes in zip(frames, network.inputs, strict=True):
        network_input(backend, backend.put(frame), backend.put(MIX), 1, (0, 0), planes)
    network.run()
    return [
        backend.to_host(x)[..., :height, :width].copy()
        for x in (*network.inputs, network.outputs[0].reshape(network.inputs[0].shape[2:]))
    ]


def stock(model, a, b):
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    return session.run(None, {"a": a, "b": b})[0]


@pytest.mark.parametrize("shape", [(1, 1), (37, 53), (128, 96), (17, 301)])
def test_stock_onnx_runtime_agrees(shape):
    a, b, logit = run(
        CPU, stripes(2, (max(shape[0], 8), max(shape[1], 8), 3))[0][:, : shape[0], : shape[1]].copy()
    )
    both = stock(YNET, np.vstack([a, b]), np.vstack([b, a]))
    np.testing.assert_allclose(both[:, 0], [logit, -logit], atol=1e-3)


def test_edge_aware_nodes_agree_on_each_device(network_device):
    frames = stripes(2, (30, 45, 3))[0]
    logit = run(choose_backend(network_device, frames), frames)[2]
    np.testing.assert_allclose(logit, run(CPU, frames)[2], atol=1e-4)
    assert logit.min() < -1 < 1 < logit.max()


@pytest.mark.parametrize("reduction", [1, 3])
def test_planes_match_their_twin(reduction, rng):
    frame = rng.integers(0, 256, (23, 41, 3), np.uint8)
    planes = np.empty((1, 4, 32, 48), np.float32)
    network_input(CPU, frame, MIX, reduction, (0, 0), planes)
    values = np.pad(
        (frame - MIX[3]) * 0.02, ((0, 32 * reduction - 23), (0, 48 * reduction - 41), (0, 0)), "edge"
    )
    blocks = values.reshape(32, reduction, 48, reduction, 3).astype(float)
    expected = np.dstack([blocks.mean((1, 3)), 4 * np.sqrt(blocks.var((1, 3)).mean(2))])
    expected /= np.sqrt(1 + abs(expected) / 2)
    np.testing.assert_allclose(planes[0, :3], np.moveaxis(expected, 2, 0)[:3], atol=1e-5)
    np.testing.assert_allclose(planes[0, 3] ** 2, expected[..., 3] ** 2, atol=1e-4)


def test_the_shipped_model_is_small_and_uses_equation_17():
    nodes = [step for step in graph.read(YNET).steps if isinstance(step, graph.EdgeAware)]
    assert [node.wang for node in nodes] == [True] * 3
    assert YNET.stat().st_size < 2_000_000


def without_metadata(model):
    model.ClearField("metadata_props")


def from_the_future(model):
    model.metadata_props[0].value = "2"


def with_an_unknown_operator(model):
    next(node for node in model.graph.node if node.op_type == "Relu").op_type = "Wrong"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (without_metadata, "not a Y-Net"),
        (from_the_future, "upgrade mfif"),
        (with_an_unknown_operator, "not a Y-Net|cannot load"),
    ],
)
def test_a_wrong_model_is_named(damage, message, tmp_path):
    model = onnx.load(YNET)
    damage(model)
    onnx.save(model, tmp_path / "other.onnx")
    with pytest.raises(ValueError, match=message) as error:
        mfif.fuse(stripes(2)[0], model=tmp_path / "other.onnx")
    assert "other.onnx" in str(error.value)


@pytest.mark.parametrize("content", [b"", b"not a model", YNET.read_bytes()[:500_000]], ids=len)
def test_a_file_that_is_no_model_is_named(content, tmp_path):
    (tmp_path / "other.onnx").write_bytes(content)
    with pytest.raises(ValueError, match=r"other\.onnx is not a Y-Net"):
        mfif.fuse(stripes(2)[0], model=tmp_path / "other.onnx")


def test_a_provider_that_does_not_load_is_an_error():
    """No machine has that many GPUs. ONNX Runtime by itself would go on with the CPU."""
    with pytest.raises(RuntimeError, match="CUDAExecutionProvider"):
        load(YNET, CudaProvider(CPU, 999, 0))


def test_feature_maps_are_drawn_with_their_correlation():
    figure = mfif.plot.feature_maps(*stripes(2)[0])
    titles = [axes.get_title() for axes in figure.axes if "|r|" in axes.get_title()]
    assert len(titles) == 6
    assert float(titles[-1].rpartition("=")[2]) > 0.8
