import doctest

import numpy as np
import pytest

import mfif
from tests.kernels import naive

torch = pytest.importorskip("torch", reason="the train extra is not installed")

import onnx  # noqa: E402
import onnxruntime  # noqa: E402

from mfif.models import graph, nn  # noqa: E402

pytestmark = pytest.mark.usefixtures("one_torch_thread")


def stock(path, **inputs):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return session.run(None, {name: x.numpy() for name, x in inputs.items()})


@pytest.mark.parametrize("distance", ["wang", "gastal"])
@pytest.mark.parametrize("shape", [(2, 3, 9, 35), (1, 1, 33, 1), (1, 21, 1, 5)])
def test_values_and_all_four_gradients_match_a_float64_twin(distance, shape, torch_device, rng):
    count, _, *size = shape
    sigmas = rng.uniform(1, 6, (2, count, 1, *size))
    inputs = [rng.normal(size=shape), *sigmas, 0.3 * rng.normal(size=(count, 2, *size))]
    probe = rng.normal(size=shape)

    def twin(*arrays):
        x, sigma_s, sigma_r, guide = (np.moveaxis(array, 1, -1) for array in arrays)
        images = zip(x, guide, sigma_s[..., 0], sigma_r[..., 0], strict=True)
        return np.moveaxis([naive.edge_aware(*image, 3, distance == "wang") for image in images], -1, 1)

    tensors = [torch.tensor(x, dtype=torch.float32, device=torch_device, requires_grad=True) for x in inputs]
    result = nn.edge_aware(*tensors[:3], guide=tensors[3], distance=distance)
    result.backward(torch.tensor(probe, dtype=torch.float32, device=torch_device))
    np.testing.assert_allclose(result.detach().cpu(), twin(*inputs), atol=1e-5)
    for k, tensor in enumerate(tensors):
        change = rng.normal(size=inputs[k].shape)
        ahead, behind = (twin(*inputs[:k], inputs[k] + h * change, *inputs[k + 1 :]) for h in (1e-6, -1e-6))
        slope = ((ahead - behind) * probe).sum() / 2e-6
        assert (tensor.grad.cpu().numpy() * change).sum() == pytest.approx(slope, rel=1e-3)


@pytest.mark.parametrize("shape", [(1, 20, 30), (3, 140, 300)])
@pytest.mark.parametrize("sigmas", [(), (5.0,), (None, 0.3)])
def test_the_defaults_are_the_filter_s(shape, sigmas, rng):
    images = (rng.random((2, *shape)) * np.reshape([0.5, 30], (2, 1, 1, 1))).cumsum(3).astype(np.float32)
    for ours, image in zip(nn.edge_aware(torch.tensor(images), *sigmas), images, strict=True):
        expected = mfif.filters.edge_aware(image, *sigmas, channel_axis=0)
        np.testing.assert_allclose(ours, expected, atol=1e-4 * image.max())


def test_a_constant_input_stays_so_and_has_finite_gradients():
    x = torch.full((1, 2, 8, 8), 3.0, requires_grad=True)
    result = nn.edge_aware(x)
    result.sum().backward()
    torch.testing.assert_close(result, x)
    assert x.grad.sum().item() == pytest.approx(x.numel())


def test_the_layer_learns_under_autocast_in_any_layout(torch_device):
    torch.manual_seed(0)
    layer, x = nn.EdgeAware(5).to(torch_device), torch.randn(2, 5, 20, 24, device=torch_device)
    with torch.autocast(torch_device, torch.bfloat16):
        result = layer(x.bfloat16().contiguous(memory_format=torch.channels_last))
    assert result.dtype == torch.bfloat16
    torch.testing.assert_close(result.float(), layer(x), atol=0.05, rtol=0)
    result.float().var().backward()
    assert all(0 < parameter.grad.norm() < torch.inf for parameter in layer.parameters())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": torch.zeros(3, 8, 8)}, "pass .N, C, H, W."),
        ({"x": torch.zeros(1, 3, 8, 8, dtype=torch.uint8)}, "floating-point"),
        ({"guide": torch.zeros(1, 1, 8, 9)}, "only their channels"),
        ({"sigma_s": 0}, "sigma_s is 0"),
        ({"sigma_r": torch.ones(1, 3, 1, 1)}, "sigma_r has shape"),
        ({"iterations": 0}, "iterations is 0"),
        ({"distance": "euclid"}, "distance is 'euclid'"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nn.edge_aware(**{"x": torch.zeros(1, 3, 8, 8)} | arguments)


class Mixed(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.EdgeAware(3, iterations=1, distance="gastal")

    def forward(self, x, guide):
        return self.layer(x), nn.edge_aware(x, guide=guide)


def test_a_file_with_several_settings_and_the_defaults_takes_any_size(tmp_path):
    module, path = Mixed(), tmp_path / "mixed.onnx"
    example = torch.rand(1, 3, 16, 16), torch.rand(1, 1, 16, 16)
    nn.export(module, example, path, outputs=["first", "second"], metadata={"author": "me"})
    x, guide = torch.rand(3, 3, 150, 71), torch.rand(3, 1, 150, 71).cumsum(2)
    np.testing.assert_allclose(
        stock(path, x=x, guide=guide), torch.stack(module(x, guide)).detach(), atol=1e-4
    )
    assert [(entry.key, entry.value) for entry in onnx.load(path).metadata_props] == [("author", "me")]
    assert b"site-packages" not in path.read_bytes()
    assert module.training


def test_a_padded_file_suits_both_runtimes(tmp_path):
    layers = torch.nn.Conv2d(3, 8, 2, 2), nn.EdgeAware(8), torch.nn.PixelShuffle(2)
    module, path = torch.nn.Sequential(*layers), tmp_path / "padded.onnx"
    nn.export(module, torch.rand(1, 3, 32, 48), path, inputs=["x"], outputs=["y"], padded=True)
    x = torch.rand(2, 3, 21, 39)
    expected = module(torch.nn.functional.pad(x, (0, 9, 0, 11), "replicate"))[..., :21, :39]
    np.testing.assert_allclose(stock(path, x=x)[0], expected.detach(), atol=1e-4)
    assert graph.read(path).maps["y_padded"] == (2, graph.STRIDE)


@pytest.mark.parametrize("public", [nn.edge_aware, nn.EdgeAware])
def test_docstring_examples_hold(public):
    test = doctest.DocTestParser().get_doctest(public.__doc__, {}, public.__name__, None, 0)
    assert doctest.DocTestRunner().run(test).failed == 0
