import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import mfif
from mfif.cli import main
from mfif.kernels.fusion.network_input import network_input
from mfif.kernels.runtime.backend import CPU
from mfif.models.runtime import YNET
from tests.fusion.scenes import psnr, stripes, texture
from tests.models.test_runtime import MIX, run, stock

torch = pytest.importorskip("torch", reason="the train extra is not installed")

from mfif.models.training import microscope, network, scenes  # noqa: E402
from mfif.models.training.dataset import simulate  # noqa: E402
from mfif.models.training.examples import Examples  # noqa: E402
from mfif.models.training.loop import Settings, Trainer  # noqa: E402
from mfif.models.training.material import Material  # noqa: E402
from mfif.models.training.sampler import Sampler  # noqa: E402
from mfif.models.training.ynet_file import load_ynet, save_ynet  # noqa: E402

PHOTOS = [(255 * texture((150, 200, 3), seed)).astype(np.uint8) for seed in range(3)]
SMALL = "--batch", "2", "--size", "48", "--quiet"
pytestmark = pytest.mark.usefixtures("one_torch_thread")


@pytest.fixture(scope="module")
def material():
    return Material.of(PHOTOS)


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    images = PHOTOS[0], PHOTOS[1][..., 0], PHOTOS[2].astype(np.uint16) * 257
    for name, image in zip(("a.jpg", "b.tif", "c.tif"), images, strict=True):
        mfif.io.imwrite(tmp_path / "photos" / name, image)
    return tmp_path / "photos"


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.mark.parametrize("distance", ["wang", "gastal", "none"])
def test_pytorch_and_both_runtimes_agree(distance, tmp_path):
    torch.manual_seed(0)
    net, path = network.YNet(distance), tmp_path / "model.onnx"
    save_ynet(net, path)
    a, b, ours = run(CPU, stripes(2, (37, 53, 3))[0], path)
    padded = (torch.nn.functional.pad(torch.tensor(x), (0, 11, 0, 11), "replicate") for x in (a, b))
    expected = net(*padded)[0, 0, :37, :53].detach().numpy()
    assert expected.std() > 0.01
    np.testing.assert_allclose([ours, stock(path, a, b)[0, 0]], [expected] * 2, atol=1e-3)
    assert b"site-packages" not in path.read_bytes()
    inputs = torch.randn(2, 1, 4, 32, 48)
    torch.testing.assert_close(load_ynet(path)(*inputs), net(*inputs), atol=1e-4, rtol=0)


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


@pytest.mark.parametrize("fine_tuning", [False, True])
def test_a_resumed_run_equals_an_unbroken_one(fine_tuning, material, tmp_path):
    settings = Settings(steps=256, batch=2, size=48, reuse=1 + fine_tuning)
    unbroken = Trainer(material, settings, init=load_ynet(YNET) if fine_tuning else None)
    resumed = Trainer(material, settings)
    if fine_tuning:  # On to where the first round's scenes serve again
        unbroken.round()
        unbroken.done = 120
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


@pytest.mark.parametrize("kind", scenes.KINDS)
def test_each_kind_has_a_truth_that_its_frames_come_near(kind, material):
    sharp, attainable = (
        scenes.render(torch.Generator().manual_seed(0), material, 3, 48, 5, kind=kind, attainable=x)
        for x in (False, True)
    )
    torch.testing.assert_close(sharp.ideal, attainable.ideal)
    assert all(x.isfinite().all() for x in sharp)
    errors = [(x.ideal - x.truth[:, None]).square().mean(2) for x in (sharp, attainable)]
    best, worst = (
        errors[1].gather(1, pick(sharp.radii[:, :, 0], 1, True)).mean()
        for pick in (torch.argmin, torch.argmax)
    )
    assert best < worst
    assert errors[1].mean() <= errors[0].mean()


def test_the_checkpoint_and_the_model_of_0_1_0_go_on(photos, tmp_path):
    released = Path(os.environ.get("MFIF_DATA", "")).parent / "released/0.1.0"
    if not released.is_dir():
        pytest.skip("MFIF_DATA does not lead to the files of 0.1.0")
    old = torch.load(shutil.copyfile(released / "own.onnx.ckpt", tmp_path / "own.onnx.ckpt"))
    settings = [word for name, value in old["settings"].items() for word in (f"--{name}", value)]
    result = command("train", photos, "-o", tmp_path / "own.onnx", *settings, "--steps", 16, "--resume", "-q")
    assert result.exit_code == 0, result.output
    new = torch.load(tmp_path / "own.onnx.ckpt")
    assert new["done"] == 16
    assert new["optimiser"]["adam"][0]["step"] == 16

    net, inputs = network.YNet(), torch.randn(2, 1, 4, 32, 32)
    net.load_state_dict({name: old["weights"][f"network.{name}"] for name in net.state_dict()})
    torch.testing.assert_close(load_ynet(released / "own.onnx")(*inputs), net(*inputs), atol=1e-4, rtol=0)


def test_fine_tuning_on_own_pairs_learns_what_their_truth_says(tmp_path):
    """Here the truth is the softer frame, which no simulated scene would teach."""
    frames = [(255 * texture((60, 110), seed)).astype(np.uint8) for seed in (1, 2)]
    frames[1] = frames[1] // 8 + 100
    (pairs := tmp_path / "pairs").mkdir()
    train = "train", "--pairs", pairs, "--init", "shipped", "-o", tmp_path / "own.onnx", *SMALL
    for name, image in zip("ab", frames, strict=True):
        mfif.io.imwrite(pairs / f"01_{name}.png", image)
    assert "has no truth" in command(*train).output
    mfif.io.imwrite(pairs / "01_truth.png", frames[1])
    result = command(*train, "--steps", 32, "--rate", 0.01)
    assert result.exit_code == 0, result.output
    before, after = (
        mfif.fuse(frames, align=False, model=m, full_output=True) for m in (YNET, tmp_path / "own.onnx")
    )
    assert before.index.mean() < 0.5 < after.index.mean()


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ([PHOTOS[0]], "one frame"),
        ([PHOTOS[0], PHOTOS[0][1:]], "must agree"),
        ([PHOTOS[0] / 255] * 2, "must agree"),
    ],
)
def test_unfit_pairs_are_named(frames, message):
    with pytest.raises(ValueError, match=f"scene 07 .*{message}"):
        Examples.of([("07", frames, PHOTOS[0])])


def test_the_ablation_runs_on_a_folder_of_photographs(photos, tmp_path):
    result = command(
        "ablate", photos, "-o", tmp_path / "out", *SMALL, "--steps", 8, "--seeds", 1, "--count", 1
    )
    assert result.exit_code == 0, result.output
    rows = [line.split(" | ") for line in (tmp_path / "out/ablation.md").read_text("utf-8").splitlines()[2:]]
    assert len({tuple(row[1:]) for row in rows}) == 4
    assert all(10 < float(row[1]) < 99 for row in rows)
