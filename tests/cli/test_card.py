"""From a camera's card to an editor: bursts, a choice of frames, depth, colour space and layers."""

import datetime
import tracemalloc

import numpy as np
import pytest
import tifffile
from PIL import Image
from psdtags import TiffImageSourceData
from scipy import ndimage
from skimage import data

from mfif import io
from tests.cli.running import QUICK, error_line, run, succeed
from tests.io.samples import PROFILE, save_frames, save_raw, stripes
from tests.io.test_media import save_video
from tests.io.test_tags import exiftool, xmp


def sweep(picture, count=6, shift=0):
    """Return frames of a tilted plane, whose focus moves from left to right."""
    sharp = picture[100 + shift : 260 + shift, 100 + shift : 340 + shift].astype(np.float32)
    levels = np.array([ndimage.gaussian_filter(sharp, sigma) for sigma in np.arange(9) / 2])
    distance = np.abs(np.linspace(0, 1, 240) - np.linspace(0, 1, count)[:, None])
    return [np.choose(np.rint(8 * row).astype(int), levels).astype(np.uint8) for row in distance]


PORTRAIT, CAT = data.astronaut()[..., 1], data.chelsea()[..., 1]
TAKE = sweep(PORTRAIT)
BLACK = np.random.default_rng(0).integers(4, size=TAKE[0].shape, dtype=np.uint8)


def save_card(folder, *runs, pause=30, interval=0.4):
    """Save runs of shots as IMG_1.jpg and so on, with a pause after each."""
    folder.mkdir(exist_ok=True)
    time, number = datetime.datetime(2026, 5, 1, 23, 59, 50), 0
    for shots in runs:
        for shot in shots:
            time, number = time + datetime.timedelta(seconds=interval), number + 1
            exif = Image.Exif()
            exif[34665] = {36867: f"{time:%Y:%m:%d %H:%M:%S}"}
            Image.fromarray(shot).save(folder / f"IMG_{number}.jpg", exif=exif, quality=92)
        time += datetime.timedelta(seconds=pause)
    return folder


def bursts(folder):
    from mfif.jobs import find_bursts

    return [
        len(burst) for burst in find_bursts([io.read_header(p, 10**6)[0] for p in io.list_images(folder)])
    ]


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        pytest.param([TAKE, sweep(CAT)], [6, 6], id="another scene"),
        pytest.param([TAKE, sweep(PORTRAIT, 7, shift=6)], [6, 7], id="a second take"),
        pytest.param([TAKE, TAKE[::-1]], [6, 6], id="and back again"),
        pytest.param([TAKE[:4], TAKE], [4, 6], id="a false start"),
        pytest.param([TAKE[::5]] * 3, [2, 2, 2], id="pairs"),
        pytest.param([TAKE[:3], TAKE[3:], TAKE], [6, 6], id="a pause within the first take"),
        pytest.param([TAKE, [frame[:150] for frame in TAKE]], [6, 6], id="another size"),
        pytest.param([[*TAKE[:3], BLACK], TAKE[3:]], [7], id="a flash that did not fire"),
        pytest.param([TAKE[:3], [BLACK], TAKE[3:]], [7], id="and a pause on either side of it"),
        pytest.param([TAKE, [BLACK], sweep(CAT)], [7, 6], id="a black shot between scenes"),
        pytest.param([TAKE[:2], [TAKE[2] // 4, *TAKE[3:]]], [6], id="a flash that was not ready"),
        pytest.param([TAKE[:2], [ndimage.uniform_filter1d(TAKE[2], 7), *TAKE[3:]]], [6], id="a shaken shot"),
        *[pytest.param([TAKE[:k], TAKE[k:]], [6], id=f"a pause after {k}") for k in range(1, 6)],
    ],
)
def test_a_pause_splits_only_with_a_new_scene_or_sweep(tmp_path, runs, expected):
    assert bursts(save_card(tmp_path, *runs)) == expected


@pytest.mark.parametrize("interval", [0.1, 1, 8])
def test_without_a_pause_nothing_is_decoded(tmp_path, monkeypatch, interval):
    save_card(tmp_path, TAKE, sweep(CAT), pause=0, interval=interval)
    monkeypatch.setattr(io.Plane, "read", lambda *_, **__: pytest.fail("decoded"))
    assert bursts(tmp_path) == [12]


def test_fuse_names_the_bursts_and_takes_either_remedy(tmp_path):
    card, out = save_card(tmp_path / "card", TAKE, TAKE), tmp_path / "a.tif"
    line = error_line(run("fuse", card, "-o", out, *QUICK))
    for part in ("IMG_1-IMG_6 (--frames 0-5)", "IMG_7-IMG_12 (--frames 6-11)", "--one-stack", "mfif batch"):
        assert part in line
    assert "IMG_7-IMG_12 (--frames 6-11)" in error_line(
        run("fuse", card, "-o", out, "--frames", "1-", *QUICK)
    )
    assert not out.exists()
    succeed("fuse", card, "-o", out, "--frames", "6-11", *QUICK)
    succeed("fuse", card, "-o", out, "--one-stack", "--overwrite", *QUICK)


def test_batch_fuses_each_burst_and_a_damaged_shot_fails_only_its_own(tmp_path):
    card = save_card(tmp_path / "card", TAKE, [data.brick()[:160, :240]], sweep(CAT), TAKE)
    damaged = card / "IMG_14.jpg"
    damaged.write_bytes(damaged.read_bytes()[:-999])
    result = run("batch", card, "-o", tmp_path / "out", "--workers", 1, *QUICK)
    assert "IMG_7 ignored: a single shot" in result.output
    assert "IMG_14.jpg" in result.output
    assert sorted(path.stem for path in (tmp_path / "out").glob("*.tif")) == ["IMG_1-IMG_6", "IMG_8-IMG_13"]


def test_batch_fuses_a_video_beside_photographs_but_not_a_live_photos(tmp_path):
    card = save_card(tmp_path / "card", TAKE)
    for name in ("IMG_1.MOV", "MVI_7.MOV"):
        save_video(card / name, stripes(2))
    succeed("batch", card, "-o", tmp_path / "out", "--workers", 1, *QUICK)
    assert sorted(path.stem for path in (tmp_path / "out").glob("*.tif")) == ["MVI_7", "card"]
    assert len(io.open_stack(card)) == 6
    for path in card.glob("IMG*"):
        path.unlink()
    assert len(io.open_stack(card)) == 2


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        ("2-4", [2, 3, 4]),
        ("5-", [5, 6, 7]),
        ("0-/3", [0, 3, 6]),
        ("^1-5", [0, 6, 7]),
        ("7, 1-5/2,^3", [1, 5, 7]),
    ],
)
def test_frames(tmp_path, frames, expected):
    save_frames(tmp_path, np.arange(8, dtype=np.uint8).repeat(4).reshape(8, 2, 2))
    assert [frame[0, 0] for frame in io.open_stack(tmp_path, frames=frames)] == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--frames", "1-3"], "numbered 0 to 2"),
        (["--frames", "2-1"], "rising ranges"),
        (["--frames", "0:2"], "such as 3,10-40"),
        (["--frames", "^0-"], "leaves none"),
        (["--frames", "1"], "at least two frames"),
        (["--colour-space", "prophoto"], "not a raw file"),
        (["--layers", "layers.png"], "end the name in .tif"),
        (["--layers", "a.tif"], "one file"),
        (["--layers", "layers.tif", "--tiles"], "tiles"),
    ],
)
def test_refusals(tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    save_frames(tmp_path / "in", stripes())
    assert cause in error_line(run("fuse", "in", "-o", "a.tif", *QUICK, *options))
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_a_frame_that_is_left_out_is_still_protected_and_need_not_match(tmp_path):
    paths = save_frames(tmp_path, [*stripes(2), stripes(3)[0]])
    options = "--frames", "^2", "--overwrite", *QUICK
    assert "is an input" in error_line(run("fuse", tmp_path, "-o", paths[2], *options))
    succeed("fuse", tmp_path, "-o", tmp_path / "a.tif", *options)


def test_every_other_plane_doubles_the_z_step(tmp_path):
    planes = np.zeros((6, 8, 8), np.uint16)
    tifffile.imwrite(
        tmp_path / "a.tif", planes, imagej=True, metadata={"axes": "ZYX", "spacing": 0.5, "unit": "um"}
    )
    steps = [io.open_stack(tmp_path / "a.tif", frames=frames).metadata(0).z_step for frames in ("0-/2", "^2")]
    assert steps == [1.0, None]


def test_sixteen_bits_hold_the_tones_between_the_frames_levels(tmp_path):
    save_frames(tmp_path / "in", [np.full((8, 8), level, np.uint8) for level in (100, 100, 101)])
    succeed("fuse", tmp_path / "in", "-o", tmp_path / "a.png", "--bits", 16, *QUICK)
    assert np.unique(io.imread(tmp_path / "a.png")).tolist() == [round(301 / 3 * 257)]


def test_batch_does_not_take_one_colour_space_for_another(tmp_path):
    pytest.importorskip("rawpy")
    (tmp_path / "in").mkdir()
    for name in ("1.dng", "2.dng"):
        save_raw(tmp_path / "in" / name, np.full((48, 64), 900))
    command = "batch", tmp_path / "in", "-o", tmp_path / "out", "--workers", 1, *QUICK
    succeed(*command, "--colour-space", "prophoto")
    assert "ProPhoto RGB".encode("utf-16-be") in io.read_image(tmp_path / "out/in.tif")[1].icc
    assert "skipped" not in run(*command, "--colour-space", "adobe-rgb").output


@pytest.fixture(params=[[], ["--bits", 16]], ids=["8 bits", "16 bits"])
def layered(tmp_path, request):
    """Fuse a stack that moves by 4 px a frame, and return the result and its layered twin."""
    frames = [data.astronaut()[100:260, 100 + x : 340 + x] for x in (0, 4, 8)]
    save_frames(tmp_path / "in", frames, "蜂{}.jpg", quality=98, icc_profile=PROFILE, xmp=xmp())
    paths = tmp_path / "a.tif", tmp_path / "layers.tif"
    succeed("fuse", tmp_path / "in", "-o", paths[0], "--layers", paths[1], "-m", "average", *request.param)
    return paths


def test_layers_hold_the_result_above_the_aligned_frames(layered):
    image = io.imread(layered[0])
    white = np.iinfo(image.dtype).max
    np.testing.assert_array_equal(tifffile.imread(layered[1]), image)
    *frames, top = (layer.asarray() for layer in TiffImageSourceData.fromtiff(layered[1]).layers)
    np.testing.assert_array_equal(top, np.dstack([image, np.full(image.shape[:2], white)]))
    assert len(frames) == 3
    for frame in frames:
        assert np.abs(frame[:, 10:-10, :3] / white - image[:, 10:-10] / white).mean() < 0.01
    assert (frames[0][:, -2:, 3] == 0).all()
    assert (frames[1][..., 3] == white).all()


def test_exiftool_finds_the_layers_the_profile_and_the_xmp(layered):
    tags = exiftool(layered[1])
    assert tags["Photoshop:LayerUnicodeNames"] == ["蜂1.jpg", "蜂2.jpg", "蜂3.jpg", "Fused"]
    assert (tags["ICC_Profile:ProfileDescription"], tags["XMP:Title"]) == ("sRGB built-in", "Zoë & bee")


def test_layers_are_written_one_at_a_time(tmp_path):
    image = np.zeros((200, 300, 3), np.uint8)
    write_layers, layers = io.write_layers, (io.Layer(image + n) for n in range(40))
    write_layers(tmp_path / "a.tif", image, io.Metadata(), ["first"], [io.Layer(image)])  # for its imports
    tracemalloc.start()
    write_layers(tmp_path / "a.tif", image, io.Metadata(), list(map(str, range(40))), layers)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * image.nbytes


def test_the_size_limit_of_layers():
    io.check_layers("a.tif", 26, (4000, 6000, 3), np.dtype(np.uint16))
    with pytest.raises(ValueError, match="holds 25 such frames beside the result, but there are 26"):
        io.check_layers("a.tif", 27, (4000, 6000, 3), np.dtype(np.uint16))
