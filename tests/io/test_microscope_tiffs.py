"""Units, channels and odd samples in TIFFs, read and written back."""

import dataclasses

import numpy as np
import pytest
import tifffile
from PIL import Image

from mfif import io
from tests.io.samples import camera_exif, stripes

RGB = stripes(1, 32, 48)[0]
SHOWN = io.Metadata(
    pixel_size=(0.25, 0.5),
    z_step=0.3,
    channels=("DAPI", "Alexa <488> & µ"),
    channel_colours=((0, 0, 255), (255, 128, 0)),
    display_ranges=((10.0, 900.0), (0.0, 50.0)),
)


def shown(metadata):
    return [
        metadata.pixel_size,
        metadata.z_step,
        metadata.channels,
        metadata.channel_colours,
        metadata.display_ranges,
    ]


@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif"])
@pytest.mark.parametrize(
    ("count", "dtype"), [(1, "uint8"), (1, "uint16"), (1, "float32"), (2, "uint16"), (2, "int16")]
)
def test_names_colours_ranges_and_steps_are_kept(tmp_path, name, count, dtype):
    fields = ("channels", "channel_colours", "display_ranges")
    metadata = dataclasses.replace(SHOWN, **{field: getattr(SHOWN, field)[:count] for field in fields})
    image = RGB[..., :count].astype(dtype).squeeze()
    io.imwrite(tmp_path / name, image, metadata)
    values, kept = io.read_image(tmp_path / name)
    np.testing.assert_array_equal(values, image)
    assert shown(kept) == shown(metadata)


def test_a_lookup_table_is_kept_whole(tmp_path, rng):
    table = rng.integers(256, size=(3, 256)).astype(np.uint16) << 8
    tifffile.imwrite(tmp_path / "a.tif", RGB[..., 0], imagej=True, colormap=table)
    io.imwrite(tmp_path / "b.tif", *io.read_image(tmp_path / "a.tif"))
    with tifffile.TiffFile(tmp_path / "b.tif") as tiff:
        np.testing.assert_array_equal(tiff.pages.first.colormap, table)
        np.testing.assert_array_equal(tiff.asarray(), RGB[..., 0])


@pytest.mark.parametrize(
    ("fields", "size", "step"),
    [
        ({"unit": "um", "yunit": "nm", "zunit": "mm", "spacing": 2}, (0.5, 0.00025), 2000),
        ({"unit": "\\u00C5", "spacing": 5}, (5e-5, 2.5e-5), 5e-4),
        ({"unit": "\\u212B"}, (5e-5, 2.5e-5), 1e-4),
        ({"unit": "pixel", "spacing": 2}, None, None),
    ],
)
def test_imagej_s_units(tmp_path, fields, size, step):
    values = np.zeros((3, 4, 5), np.uint8)
    tifffile.imwrite(
        tmp_path / "a.tif", values, imagej=True, resolution=(2, 4), metadata={"axes": "ZYX", **fields}
    )
    metadata = io.open_stack(tmp_path).metadata(0)
    assert (metadata.pixel_size, metadata.z_step) == (pytest.approx(size), pytest.approx(step))


def test_planar_jpeg_in_ycbcr(tmp_path):
    planes = np.moveaxis(np.asarray(Image.fromarray(RGB).convert("YCbCr")), 2, 0)
    options = {"planarconfig": "separate", "compression": "jpeg", "compressionargs": {"level": 98}}
    options["extratags"] = [("YCbCrSubSampling", "H", 2, (1, 1))]
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb", metadata=None, **options)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        tiff.pages.first.tags["PhotometricInterpretation"].overwrite(6)
    assert np.abs(io.imread(tmp_path / "a.tif") - RGB.astype(int)).mean() < 2


@pytest.mark.parametrize("extras", [(0,), (2, 0), (0, 2)])
def test_extra_samples_keep_their_meaning(tmp_path, extras):
    image = np.dstack([RGB, *[RGB[..., 0] | 1] * len(extras)])
    tifffile.imwrite(tmp_path / "a.tif", image, photometric="rgb", extrasamples=extras, metadata=None)
    io.imwrite(tmp_path / "b.tif", *io.read_image(tmp_path / "a.tif"))
    with tifffile.TiffFile(tmp_path / "b.tif") as tiff:
        assert (tiff.pages.first.photometric, tiff.pages.first.extrasamples) == (2, extras)
        np.testing.assert_array_equal(tiff.asarray(), image)


def test_signed_values_whose_least_is_white(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.int16([[-32768, -1, 0, 32767]] * 2), photometric="miniswhite")
    assert io.imread(tmp_path / "a.tif")[0].tolist() == [32767, 0, -1, -32768]


def ome_tiff(path, pages, sizes, blocks):
    sizes += ' SizeX="48" SizeY="32" SizeT="1"'
    pixels = f'<Pixels DimensionOrder="XYZCT" Type="uint8" {sizes}>{blocks}</Pixels>'
    xml = f'<?xml version="1.0"?><OME><Image>{pixels}</Image></OME>'
    tifffile.imwrite(path, pages, description=xml, metadata=None, photometric="minisblack")


def test_an_absurd_ome_header_is_refused_before_its_planes_are_listed(tmp_path, monkeypatch):
    ome_tiff(tmp_path / "a.ome.tif", RGB[..., 0], 'SizeZ="100000000" SizeC="1"', "<Channel/><TiffData/>")
    monkeypatch.delattr(tifffile.TiffFile, "series")
    with pytest.raises(ValueError, match="claims 100,000,000 planes"):
        io.open_stack(tmp_path)


def test_a_channel_of_one_plane_is_in_every_frame(tmp_path):
    pages = stripes(4, 32, 12)[..., 0]
    blocks = '<TiffData PlaneCount="3"/><TiffData IFD="3" FirstC="1" FirstZ="1" PlaneCount="1"/>'
    ome_tiff(tmp_path / "a.ome.tif", pages, 'SizeZ="3" SizeC="2"', "<Channel/><Channel/>" + blocks)
    np.testing.assert_array_equal(
        list(io.open_stack(tmp_path)), [np.dstack([page, pages[3]]) for page in pages[:3]]
    )


def test_unnamed_axes_can_be_named(tmp_path):
    values = np.arange(5 * 2 * 6 * 7, dtype=np.uint16).reshape(5, 2, 6, 7)
    tifffile.imwrite(tmp_path / "a.tif", values)
    stack = io.open_stack(tmp_path, focus_axis="ZCYX")
    np.testing.assert_array_equal(list(stack), np.moveaxis(values, 1, -1))
    assert stack.metadata(0).channels == ("", "")
    with pytest.raises(ValueError, match="Y and X last"):
        io.open_stack(tmp_path, focus_axis="ZYXC")
    tifffile.imwrite(tmp_path / "a.tif", np.broadcast_to(RGB, (2, 5, *RGB.shape)))
    assert io.open_stacks(tmp_path, focus_axis="TZYXS")["t1"].shape == (5, *RGB.shape)


@pytest.mark.parametrize("turned", [False, True], ids=["wrong tag", "turned picture"])
def test_frames_tagged_half_a_turn_apart(tmp_path, turned):
    frames = stripes(3, 32, 16) // 2 + np.arange(48, dtype=np.uint8)[:, None] * 2
    for number, orientation in enumerate((8, 6, 6)):
        pixels = np.rot90(frames[number], 2) if turned and orientation == 8 else frames[number]
        Image.fromarray(pixels).save(tmp_path / f"{number}.png", exif=camera_exif(orientation))
    np.testing.assert_array_equal(list(io.open_stack(tmp_path)), np.rot90(frames, -1, (1, 2)))
