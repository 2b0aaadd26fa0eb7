import numpy as np
import pytest
from click.testing import CliRunner

import mfif
from mfif.cli import main
from mfif.kernels.fusion.network_input import network_input
from mfif.kernels.runtime.backend import CPU
from tests.fusion.scenes import psnr, stripes, texture
from tests.kernels import naive
from tests.models.test_runtime import MIX, run, stock

torch = pytest.importorskip("torch", reason="the train extra is not installed")

from mfif.models.training import layers, microscope, network, scenes  # noqa: E402
from mfif.models.training.dataset import simulate  # noqa: E402
from mfif.models.training.export import export  # noqa: E402
from mfif.models.training.loop import Settings, Trainer  # noqa: E402
from mfif.models.training.material import Material  # noqa: E402
from mfif.models.training.sampler import Sampler  # noqa: E402

PHOTOS = [(255 * texture((150, 200, 3), seed)).astype(np.uint8) for seed in range(3)]
SMALL = "--batch", "2", "--size", "48", "--quiet"


@pytest.fixture(scope="module", autouse=True)
def _one_thread():
    """PyTorch's idle threads spin, which is slow beside other tests."""
    torch.set_num_threads(1)


@pytest.fixture(scope="module")
def material():
    return Material.of(PHOTOS)


@pytest.fixture
def torch_device(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch finds no GPU")
    return device


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    images = PHOTOS[0], PHOTOS[1][..., 0], PHOTOS[2].astype(np.uint16) * 257
    for name, image in zip(("a.jpg", "b.tif", "c.tif"), images, strict=True):
        mfif.io.imwrite(tmp_path / "photos" / name, image)
    return tmp_path / "photos"


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.mark.parametrize("distance", ["wang", "gastal"])
def test_layer_and_its_gradients_match_the_twin(distance, torch_device, rng):
    inputs = [
        rng.normal(size=(1, 3, 9, 35)),
        0.3 * rng.normal(size=(1, 2, 9, 35)),
        rng.uniform(1, 6, (1, 2, 9, 35)),
    ]
    probe = rng.normal(size=inputs[0].shape)

    def twin(features, guide, sigmas):
        images = (np.moveaxis(x[0], 0, -1) for x in (features, guide))
        return np.moveaxis(
            naive.edge_aware(*images, *sigmas[0], layers.ITERATIONS, distance == "wang"), -1, 0
        )

    tensors = [torch.tensor(x, dtype=torch.float32, device=torch_device, requires_grad=True) for x in inputs]
    result = layers.edge_aware(*tensors, distance)
    result.backward(torch.tensor(probe, dtype=torch.float32, device=torch_device))
    np.testing.assert_allclose(result.detach().cpu()[0], twin(*inputs), atol=1e-5)
    for k, tensor in enumerate(tensors):
        change = rng.normal(size=inputs[k].shape)
        ahead, behind = (twin(*inputs[:k], inputs[k] + h * change, *inputs[k + 1 :]) for h in (1e-6, -1e-6))
        slope = ((ahead - behind) * probe).sum() / 2e-6
        assert (tensor.grad.cpu().numpy() * change).sum() == pytest.approx(slope, rel=1e-3)


@pytest.mark.parametrize("distance", ["wang", "gastal", "none"])
def test_pytorch_and_both_runtimes_agree(distance, tmp_path):
    torch.manual_seed(0)
    net, path = network.YNet(distance), tmp_path / "model.onnx"
    path.write_bytes(export(net))
    a, b, ours = run(CPU, stripes(2, (37, 53, 3))[0], path)
    padded = (torch.nn.functional.pad(torch.tensor(x), (0, 11, 0, 11), "replicate") for x in (a, b))
    expected = net(*padded)[0, 0, :37, :53].detach().numpy()
    assert expected.std() > 0.01
    np.testing.assert_allclose([ours, stock(path, a, b)[0, 0]], [expected] * 2, atol=1e-3)
    assert b"site-packages" not in path.read_bytes()


@pytest.mark.parametrize("reduction", [1, 2])
def test_training_and_inference_prepare_the_same_planes(reduction):
    frame = stripes(2, (32, 64, 3))[0][0]
    planes = np.empty((1, 4, 32 // reduction, 64 // reduction), np.float32)
    network_input(CPU, frame, MIX, reduction, (0, 0), planes)
    tensor = torch.tensor(frame).permute(2, 0, 1)[None].float()
    expected = network.planes(tensor, torch.tensor(MIX[3]).view(3, 1, 1), torch.tensor(25.0), reduction)
    np.testing.assert_allclose(planes, expected, atol=2e-3)


def test_scenes_are_seeded_and_their_masks_point_to_the_truth(material):
    made = [
        [next(stream) for _ in range(12)] for stream in (simulate(material, 96, seed=s) for s in (1, 1, 2))
    ]
    np.testing.assert_array_equal(made[0][-1].frames, made[1][-1].frames)
    assert (made[0][-1].frames != made[2][-1].frames).any()
    gains = [
        np.subtract(
            *(psnr(s.frames[(index, *np.indices(index.shape))], s.truth) for index in (s.index, 1 - s.index))
        )
        for s in made[0]
    ]
    assert np.mean(gains) > 2


def test_a_microscope_keeps_the_light_as_it_defocuses(material):
    sampler = Sampler(torch.Generator().manual_seed(0), 3, 64 + 2 * scenes.BORDER)
    focus = torch.linspace(0, 1, 4).view(1, 4, 1, 1).expand(3, -1, -1, -1)
    light, radii = microscope.slide(sampler, material, focus, torch.tensor(8.0), 1)
    assert light.shape[1] == 2 * radii.shape[1] + 1
    np.testing.assert_allclose(light.mean((2, 3, 4)) / light[:, -1:].mean((2, 3, 4)), 1, atol=0.1)


def test_training_learns(material, torch_device):
    trainer = Trainer(material, Settings(steps=64, batch=4, size=48), torch_device)
    before = trainer.validate(8)
    while trainer.done < 64:
        trainer.round()
    assert trainer.validate(8)["pairs"] > before["pairs"] + 1


def test_a_resumed_run_equals_an_unbroken_one(material, tmp_path):
    settings = Settings(steps=16, batch=2, size=48)
    unbroken, resumed = Trainer(material, settings), Trainer(material, settings)
    unbroken.round()
    torch.save(unbroken.checkpoint(), tmp_path / "saved")
    resumed.resume(torch.load(tmp_path / "saved", weights_only=True))
    assert unbroken.round() == resumed.round()
    torch.testing.assert_close(resumed.network.state_dict(), unbroken.network.state_dict())


def test_the_command_trains_a_model_that_fuses(photos, tmp_path):
    train = "train", photos, "-o", tmp_path / "own.onnx", *SMALL, "--steps", 8
    assert command(*train).exit_code == 0
    frames = stripes(2)[0]
    assert (mfif.fuse(frames, model=tmp_path / "own.onnx") != mfif.fuse(frames)).any()
    assert "--overwrite" in command(*train).output
    assert "made with seed 0, not 1" in command(*train, "--overwrite", "--resume", "--seed", 1).output
    (tmp_path / "own.onnx.ckpt").write_bytes(b"something else")
    assert "not a checkpoint" in command(*train, "--overwrite", "--resume").output


def test_the_command_writes_a_data_set_that_compare_reads(photos, tmp_path):
    result = command("synthesize", photos, "-o", tmp_path / "set", "--count", 2, "--frames", 3, "--size", 64)
    assert result.exit_code == 0, result.output
    found, unmatched = mfif.comparison.find_scenes(tmp_path / "set")
    assert len(found) == 2
    assert [path.parent.name for path in unmatched] == ["masks"] * 2
    assert set(np.unique(mfif.io.imread(tmp_path / "set/masks/002.png"))) <= {0, 127, 254}
