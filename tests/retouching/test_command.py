import numpy as np
import pytest
import tifffile
from PIL import Image

import mfif
from tests.cli.running import error_line, run, succeed
from tests.retouching.scenes import box, fused, noise

FRAMES = noise((3, 40, 50, 3))
CHOICE = box((40, 50), (5, 30), (10, 40), 2)
GREY = CHOICE.astype(np.uint8)
COMMAND = "fuse", "shots", "-o", "out.tif", "-m", "max", "--no-align", "--choice"

MAPS = {
    "signed.tif": lambda name: tifffile.imwrite(name, CHOICE.astype(np.int16)),
    "floats.tif": lambda name: tifffile.imwrite(name, CHOICE.astype(np.float32)),
    "white.png": lambda name: Image.fromarray(GREY).save(name),
    "white16.png": lambda name: Image.fromarray(CHOICE.astype(np.uint16)).save(name),
    "rgb.png": lambda name: Image.fromarray(GREY).convert("RGB").save(name),
    "palette.png": lambda name: Image.fromarray(GREY).convert("P").save(name),
    "clear.png": lambda name: Image.fromarray(np.uint8([2, 2, 2, 255] * (CHOICE == 2)[..., None])).save(name),
}


@pytest.fixture(autouse=True)
def _shots(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shots").mkdir()
    for number, frame in enumerate(FRAMES):
        Image.fromarray(frame).save(f"shots/{number}.png")


@pytest.mark.parametrize("name", MAPS)
def test_a_map_as_editors_save_it(name):
    MAPS[name](name)
    succeed(*COMMAND, name, "--index-map", "index.png")
    expected = mfif.retouch(FRAMES, fused(FRAMES), CHOICE)
    assert np.array_equal(mfif.io.imread("out.tif"), expected.image)
    assert np.array_equal(mfif.io.imread("index.png"), expected.index)


@pytest.mark.parametrize(
    ("values", "words"), [(np.full((40, 50), 128), "map.png holds the value 128"), (np.ones((9, 8)), "8 × 9")]
)
def test_a_wrong_map_is_refused_before_the_work(values, words, monkeypatch):
    monkeypatch.setattr(mfif, "fuse", None)
    Image.fromarray(values.astype(np.uint8)).save("map.png")
    assert words in error_line(run(*COMMAND, "map.png"))


def test_the_map_is_never_overwritten():
    Image.fromarray(GREY).save("map.png")
    assert "map.png" in error_line(run(*COMMAND, "map.png", "--index-map", "map.png", "--overwrite"))
    assert np.array_equal(mfif.io.imread("map.png"), GREY)
