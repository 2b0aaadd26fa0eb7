import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mfif import io

LETTERS = st.characters(codec="utf-8", exclude_characters="/\0")
STEMS = st.text(LETTERS, min_size=1, max_size=20).filter(lambda stem: stem[0] != ".")


def touch(folder, *names):
    for name in names:
        (folder / name).touch()


def names_of(paths):
    return [path.name for path in paths]


def test_a_folder_is_read_in_natural_order_without_sidecars(tmp_path):
    frames = ["z1.JPG", "Z2.jpeg", "z3.cr2", "z010.Tif"]
    touch(tmp_path, *frames, "z1.CR2", "z1.xmp", "._z1.JPG", ".DS_Store", "Thumbs.db", "notes")
    (tmp_path / "z4.png").mkdir()
    touch(tmp_path / "z4.png", "inner.png")
    assert names_of(io.list_images(tmp_path)) == names_of(io.find_images(tmp_path / "z*")) == frames
    assert names_of(io.list_images(tmp_path, recursive=True)) == [*frames[:3], "inner.png", frames[3]]
    assert names_of(io.find_images(tmp_path / "*.jp*g")) == frames[:2]


@pytest.mark.parametrize(
    ("given_names", "read"),
    [
        ("z1.png z10.png z2.png", "z1.png z2.png z10.png"),
        ("z10.png z1.png z1.xmp z2.png", "z1.png z2.png z10.png"),  # a shell in an English locale
        ("z10.png z2.png z1.png", "z10.png z2.png z1.png"),
        ("near.png far.png", "near.png far.png"),
        ("a.png b.txt", "a.png b.txt"),
    ],
)
def test_only_a_shell_s_order_is_changed(given_names, read):
    assert names_of(io.find_images(given_names.split())) == read.split()


def test_no_match_is_an_error(tmp_path):
    for source in (tmp_path, tmp_path / "*.png"):
        with pytest.raises(FileNotFoundError, match="found no JPEG"):
            io.find_images(source)


@given(st.text(LETTERS.filter(lambda c: not c.isdecimal())), st.lists(st.integers(0, 10**9), unique=True))
def test_numbers_sort_by_value(prefix, numbers):
    expected = [f"{prefix}{number}.png" for number in sorted(numbers)]
    assert sorted((f"{prefix}{number}.png" for number in numbers), key=io.natural_key) == expected


@given(st.lists(st.text()))
@example(["a01", "A1", "a1", "²", "٣", ""])
def test_the_order_is_total(names):
    assert sorted(names, key=io.natural_key) == sorted(names[1:] + names[:1], key=io.natural_key)


@given(STEMS, STEMS, st.sampled_from([".png", ".PNG", ".tif", ".Tiff", ".ome.tif"]))
@example("[a]*", "what? [1]", ".tif")
@example("-o", "é" * 120, ".png")
@example("latin\udce9", "latin\udce9", ".tif")
def test_any_name_is_written_found_and_read(tmp_path_factory, folder_name, stem, suffix):
    folder = tmp_path_factory.mktemp("names") / folder_name
    folder.mkdir()
    path, image = folder / (stem + suffix), np.eye(3, dtype=np.uint8)
    io.imwrite(path, image)
    assert list(folder.iterdir()) == [path]
    assert io.find_images(folder) == io.find_images(path) == io.find_images(folder / "*") == [path]
    np.testing.assert_array_equal(io.imread(path), image)
