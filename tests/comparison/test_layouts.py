import pytest

from mfif.comparison import find_scenes
from mfif.comparison._published import Results


def create(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / (name if "." in name else f"{name}.png")).touch()


def short(folder, paths):
    return " ".join(path.relative_to(folder).as_posix().removesuffix(".png") for path in paths)


# Each scene is written as its sources, then its truth after a "+".
@pytest.mark.parametrize(
    ("scenes", "unmatched"),
    [
        ({"2": "2_a 2_b + 2_truth", "10": "10_a 10_b 10_c"}, ""),
        ({"lytro-01": "lytro-01-A lytro-01-B", "lytro-02": "lytro-02-A lytro-02-B"}, "lytro-01 lytro-02"),
        ({"c_01": "c_01_1.tif c_01_2.tif + c_01_GT", "g_01": "g_01_1 g_01_2"}, "c_02_1"),
        ({"01": "01_a 01_b"}, "01_f 01_fused 02_a 02_truth 03_b 03_c cover"),
        ({"01": "01a 01b", "clock": "clock1 clock2", "rose": "rose_far rose_near + rose_ground_truth"}, ""),
        ({"01": "01_a 01_b + truth/01"}, "02_a.jpg 02_a 02_b gff/01 gff/02"),
        ({"01": "A_01 B_01", "02": "A_02 B_02"}, "A_03"),
        ({"1": "source_1/1 source_2/1.jpg + full_clear/1", "2": "source_1/2 source_2/2"}, "source_2/3"),
        ({"001": "imageA/001_A imageB/001_B + GT/001_F"}, "Fusion/001_F"),
        ({"bee": "bee/z1 bee/z2 bee/z10 + bee/truth", "fly": "fly/1 fly/2 + gt/fly"}, "cover"),
        ({"1": "1/1 1/2", "2": "2/1 2/2"}, ""),
        ({"a": "a/a a/b", "b": "b/a b/b"}, ""),
        ({"set": "1 2 10 + truth"}, ""),
    ],
)
def test_layouts(tmp_path, scenes, unmatched):
    folder = tmp_path / "set"
    create(folder, " ".join([*scenes.values(), unmatched, "notes.txt ._01_a.png"]).replace("+", ""))
    found, left = find_scenes(folder)
    described = [
        (s.name, short(folder, s.sources) + (f" + {short(folder, [s.truth])}" if s.truth else ""))
        for s in found
    ]
    assert described == list(scenes.items())
    assert short(folder, left) == unmatched


def test_a_layout_can_be_forced(tmp_path):
    create(tmp_path, "a/1 a/2 b/1 b/2")
    assert [scene.name for scene in find_scenes(tmp_path)[0]] == ["1", "2"]
    assert [scene.name for scene in find_scenes(tmp_path, "stacks")[0]] == ["a", "b"]
    (tmp_path / "a").rename(tmp_path / "front")
    assert [scene.name for scene in find_scenes(tmp_path, "parallel")[0]] == ["1", "2"]


def test_no_scenes(tmp_path):
    create(tmp_path, "01_a 02_a")
    with pytest.raises(ValueError, match=r"01_a\.png has no partner"):
        find_scenes(tmp_path)
    with pytest.raises(NotADirectoryError, match="absent"):
        find_scenes(tmp_path / "absent")


@pytest.mark.parametrize(
    ("expected", "unmatched"),
    [
        ({"lytro-01": "lytro-01", "lytro-02": "Lytro_2_GFF", "lytro-10": "fused10"}, "lytro-01-map"),
        ({"01": "01_v2", "02": "net-2"}, "3"),
        ({"c_01": "c_01_gff", "g_01": "g_01_gff"}, "1"),
        ({"01": None, "02": "02"}, "01_dwt 01_gff"),
    ],
)
def test_results_find_their_scenes(tmp_path, expected, unmatched):
    create(tmp_path, " ".join([*filter(None, expected.values()), unmatched]))
    found, left = Results(tmp_path).match(list(expected))
    assert {name: found[name].stem if name in found else None for name in expected} == expected
    assert short(tmp_path, left) == unmatched
