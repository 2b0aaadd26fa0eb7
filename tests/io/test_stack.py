import pickle
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile
from PIL import Image

from mfif import io
from tests.io.samples import camera_exif, save_frames, stripes

FRAMES = stripes(3, 12, 8)
SIZES = {"T": 2, "Z": 3, "C": 3, "Y": 5, "X": 6, "S": 3}


def hyperstack(path, axes, **options):
    """Save distinct values, and return them as (T, Z, Y, X, C) without the axes that are absent."""
    shape = [SIZES[axis] for axis in axes]
    values = np.arange(np.prod(shape), dtype=np.uint16).reshape(shape)
    options.setdefault("photometric", "rgb" if "S" in axes else "minisblack")
    tifffile.imwrite(path, values, metadata={"axes": axes}, **options)
    return values.transpose([axes.index(axis) for axis in "TZYXCS" if axis in axes])


@pytest.mark.parametrize(
    ("axes", "options"),
    [
        *[(axes, {"imagej": True}) for axes in ("ZYX", "ZCYX", "TZCYX")],
        *[(axes, {"ome": True}) for axes in ("ZYX", "ZCYX", "CZYX", "ZTCYX", "ZYXS")],
        *[(axes, {}) for axes in ("CZYX", "ZSYX")],
        ("TZCYX", {"imagej": True, "truncate": True, "byteorder": ">"}),
        ("ZCYX", {"ome": True, "compression": "lzw"}),
        ("ZYX", {"photometric": "rgb", "planarconfig": "separate"}),
        ("ZYX", {"volumetric": True}),
    ],
    ids=str,
)
def test_axes_come_from_the_metadata(tmp_path, axes, options):
    expected = hyperstack(tmp_path / "a.tif", axes, **options)
    stacks = io.open_stacks(tmp_path / "a.tif")
    assert list(stacks) == (["t0", "t1"] if "T" in axes else [""])
    frames = [list(stack) for stack in stacks.values()]
    np.testing.assert_array_equal(frames, expected if "T" in axes else [expected])


def test_plain_pages_are_frames_and_previews_are_not(tmp_path):
    first, *others = map(Image.fromarray, FRAMES)
    first.save(tmp_path / "a.tif", save_all=True, append_images=others)
    with tifffile.TiffWriter(tmp_path / "b.tif") as tiff:
        tiff.write(FRAMES[0, ::2, ::2], subfiletype=1)
        tiff.write(FRAMES[0, ::5, ::5])
        for frame in FRAMES:
            tiff.write(frame)
    for name in ("a.tif", "b.tif"):
        np.testing.assert_array_equal(io.imread(tmp_path / name), FRAMES)
        assert io.open_stack(tmp_path / name).names[2].endswith(f"{name} (frame 2)")


def test_ome_positions_are_separate_stacks(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        for frames in (FRAMES, FRAMES[::-1]):
            tiff.write(frames, metadata={"axes": "ZYXS"})
    np.testing.assert_array_equal(list(io.open_stacks(tmp_path)["p1"]), FRAMES[::-1])
    with pytest.raises(ValueError, match=r"2 positions or time points.*mfif batch"):
        io.open_stack(tmp_path)


def test_an_ome_data_set_in_several_files_is_read_once(tmp_path):
    ids = [uuid.UUID(int=z).urn for z in range(3)]
    planes = "".join(
        f'<TiffData FirstZ="{z}" PlaneCount="1"><UUID FileName="{z}.ome.tif">{ids[z]}</UUID></TiffData>'
        for z in range(3)
    )
    sizes = 'SizeX="24" SizeY="12" SizeZ="3" SizeC="1" SizeT="1"'
    for z in range(3):
        pixels = f'<Pixels DimensionOrder="XYZCT" Type="uint8" {sizes}><Channel/>{planes}</Pixels>'
        xml = f'<?xml version="1.0"?><OME UUID="{ids[z]}"><Image>{pixels}</Image></OME>'
        tifffile.imwrite(tmp_path / f"{z}.ome.tif", FRAMES[z, ..., 0], description=xml, metadata=None)
    np.testing.assert_array_equal(list(io.open_stack(tmp_path)), FRAMES[..., 0])
    assert len(io.open_stack(tmp_path / "0.ome.tif").inputs) == 3
    (tmp_path / "2.ome.tif").unlink()
    with pytest.raises(ValueError, match="images that are missing"):
        io.open_stack(tmp_path)


def test_channels_do_not_become_frames_when_ome_metadata_is_cut_off(tmp_path):
    path = tmp_path / "a.ome.tif"
    hyperstack(path, "ZCYX")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match="OME metadata is damaged"):
        io.open_stack(path)
    assert len(io.open_stack(path, focus_axis="I")) == 9


def test_time_is_focus_only_on_request(tmp_path):
    expected = hyperstack(tmp_path / "a.tif", "TYX", imagej=True)
    with pytest.raises(ValueError, match="--focus-axis T"):
        io.open_stack(tmp_path)
    np.testing.assert_array_equal(list(io.open_stack(tmp_path, focus_axis="t")), expected)


def test_unclear_axes_are_not_guessed(tmp_path):
    hyperstack(tmp_path / "a.tif", "ZYXC")
    with pytest.raises(ValueError, match="save it with Y and X last"):
        io.open_stack(tmp_path)
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((5, 2, 6, 7), np.uint8))
    with pytest.raises(ValueError, match="have no names"):
        io.open_stack(tmp_path)


def test_several_stacks_in_a_folder_are_not_mixed(tmp_path):
    for channel in ("dapi", "gfp"):
        save_frames(tmp_path / "named", FRAMES, f"z{{}}_{channel}.png")
        hyperstack(tmp_path / f"{channel}.tif", "ZYX")
    for folder in (tmp_path, tmp_path / "named"):
        with pytest.raises(ValueError, match="mfif batch"):
            io.open_stack(folder)


@pytest.mark.parametrize(
    ("odd", "cause"), [(FRAMES[0, 1:], "24 × 11 with 3 channels"), (FRAMES[0, ..., 0], "with 1 channel of")]
)
def test_the_odd_frame_is_named_from_its_header(tmp_path, odd, cause):
    save_frames(tmp_path, FRAMES)
    save_frames(tmp_path, [odd])
    with pytest.raises(ValueError, match=f"z1.png is .*{cause}"):
        io.open_stack(tmp_path)


def test_frames_are_decoded_when_indexed(tmp_path):
    paths = save_frames(tmp_path, FRAMES)
    paths[1].write_bytes(paths[1].read_bytes()[:100])
    stack = io.open_stack(tmp_path)
    assert (stack.shape, stack.dtype, stack.names) == (FRAMES.shape, np.uint8, list(map(str, paths)))
    np.testing.assert_array_equal(list(stack[::2]), FRAMES[::2])
    with pytest.raises(ValueError, match=r"z2\.png"):
        stack[1]


def test_threads_and_processes_can_share_a_stack(tmp_path):
    expected = hyperstack(tmp_path / "a.tif", "ZCYX", compression="zlib")
    stack = pickle.loads(pickle.dumps(io.open_stack(tmp_path)))
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(stack.__getitem__, [0, 1, 2] * 20)), [*expected] * 20)


def test_transparent_borders_are_filled_from_the_middle_frame(tmp_path):
    frames = np.concatenate([FRAMES, np.full_like(FRAMES[..., :1], 255)], axis=-1)
    frames[0, :, :4] = 0
    first = io.open_stack(save_frames(tmp_path, frames))[0]
    np.testing.assert_array_equal(first, np.hstack([FRAMES[1, :, :4], FRAMES[0, :, 4:]]))


@pytest.mark.parametrize(
    ("axes", "compression"), [("ZYX", None), ("ZYXS", "jpeg"), ("ZSYX", "zlib"), ("ZCYX", "lzw")]
)
def test_a_window_equals_that_part_of_the_frame(tmp_path, rng, axes, compression):
    values = rng.integers(256, size=[(SIZES | {"Y": 50, "X": 70})[axis] for axis in axes], dtype=np.uint8)
    options = {"photometric": "rgb" if "S" in axes else "minisblack", "compression": compression}
    tifffile.imwrite(tmp_path / "a.tif", values, tile=(16, 32), metadata={"axes": axes}, **options)
    stack = io.open_stack(tmp_path)
    for window in (np.s_[:, :], np.s_[16:32, 31:33], np.s_[7:49, 40:99]):
        np.testing.assert_array_equal(stack.window(1, *window), stack[1][window], strict=True)


def test_heic_frames_are_not_dropped_in_silence(tmp_path):
    save_frames(tmp_path, stripes(3), "{}.jpg")
    (tmp_path / "1.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    assert len(io.open_stack(tmp_path)) == 3
    (tmp_path / "1.HEIC").rename(tmp_path / "4.HEIC")
    with pytest.raises((ValueError, ImportError), match=r"cannot read .*4\.HEIC"):
        io.open_stack(tmp_path)


def test_a_folder_of_stacks_and_a_missing_axis_are_explained(tmp_path):
    save_frames(tmp_path / "fly", stripes(3))
    with pytest.raises(FileNotFoundError, match="mfif batch"):
        io.open_stack(tmp_path)
    tifffile.imwrite(tmp_path / "z.ome.tif", np.zeros((5, 8, 8), np.uint8), metadata={"axes": "ZYX"})
    with pytest.raises(ValueError, match="no such axis"):
        io.open_stack(tmp_path / "z.ome.tif", focus_axis="T")


def test_a_camera_that_points_down_and_changes_its_orientation_tag(tmp_path):
    for number, orientation in enumerate((1, 6, 6)):
        Image.fromarray(FRAMES[number]).save(tmp_path / f"{number}.png", exif=camera_exif(orientation))
    np.testing.assert_array_equal(list(io.open_stack(tmp_path)), np.rot90(FRAMES, -1, (1, 2)))
