"""EXIF, XMP and IPTC pass from each format to each other. Pillow and ExifTool are the independent readers."""

import itertools
import json
import shutil
import struct
import subprocess

import numpy as np
import pytest
import tifffile
from PIL import Image, IptcImagePlugin

from mfif import io
from mfif.io import _tiff_write
from tests.io.samples import PROFILE, camera_exif, stripes

RGB = stripes(2, 24, 20)[0]
FORMATS = ["jpg", "png", "tif"]
IPTC = b"\x1c\x02\x05\x00\x03Bee" + b"\x1c\x02\x19\x00\x06insect"  # a title and a keyword


def xmp(attributes="", elements=""):
    return f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
    <x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
    <rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/"
      xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:tiff="http://ns.adobe.com/tiff/1.0/"
      xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/" xmp:Rating="4" {attributes}>
    <dc:title><rdf:Alt><rdf:li xml:lang="x-default">Zoë &amp; bee</rdf:li></rdf:Alt></dc:title>{elements}
    </rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>""".encode()


def save_tagged(path, packet):
    resource = b"Photoshop 3.0\x008BIM\x04\x04\0\0" + len(IPTC).to_bytes(4) + IPTC + b"\0"
    segment = b"\xff\xed" + (len(resource) + 2).to_bytes(2) + resource
    Image.fromarray(RGB).save(path, exif=camera_exif(6), xmp=packet, icc_profile=PROFILE, extra=segment)


def exiftool(path):
    if not shutil.which("exiftool"):
        pytest.skip("needs ExifTool")
    return json.loads(subprocess.check_output(["exiftool", "-json", "-G", path]))[0]


@pytest.mark.parametrize(("first", "second"), list(itertools.product(FORMATS, repeat=2)))
def test_xmp_and_iptc_survive(tmp_path, first, second):
    save_tagged(tmp_path / "a.jpg", xmp())
    io.imwrite(tmp_path / f"b.{first}", *io.read_image(tmp_path / "a.jpg"))
    io.imwrite(tmp_path / f"c.{second}", *io.read_image(tmp_path / f"b.{first}"))
    with Image.open(tmp_path / f"c.{second}") as image:
        assert image.info["xmp"] == xmp()
        if second == "png":
            assert IPTC.hex() in image.info["Raw profile type iptc"]
        else:
            assert IptcImagePlugin.getiptcinfo(image) == {(2, 5): b"Bee", (2, 25): b"insect"}


@pytest.mark.parametrize("suffix", FORMATS)
def test_exiftool_finds_the_tags_but_no_stale_ones(tmp_path, suffix):
    save_tagged(tmp_path / "a.jpg", xmp('tiff:Orientation="6"'))
    io.imwrite(tmp_path / f"b.{suffix}", *io.read_image(tmp_path / "a.jpg"))
    tags = exiftool(tmp_path / f"b.{suffix}")
    expected = {"XMP:Title": "Zoë & bee", "XMP:Rating": 4, "IPTC:Keywords": "insect", "EXIF:ISO": 200}
    assert {**expected, "ICC_Profile:ProfileDescription": "sRGB built-in"}.items() <= tags.items()
    assert not [name for name in tags if "Orientation" in name]


@pytest.mark.parametrize("suffix", FORMATS)
def test_xmp_does_not_turn_or_develop_the_result_again(tmp_path, suffix):
    save_tagged(tmp_path / "a.jpg", xmp('crs:Exposure2012="+1"', "<tiff:Orientation>6</tiff:Orientation>"))
    io.imwrite(tmp_path / f"b.{suffix}", *io.read_image(tmp_path / "a.jpg"))
    image, metadata = io.read_image(tmp_path / f"b.{suffix}")
    assert image.shape == (40, 24, 3)
    assert b"Orientation" not in metadata.xmp
    assert b"Exposure" not in metadata.xmp
    assert b'xmp:Rating="4"' in metadata.xmp


@pytest.mark.parametrize(("packet", "cause"), [(b"<x", "damaged"), (xmp(elements=" " * 70000), "too long")])
def test_unusable_xmp_costs_a_notice_and_not_the_picture(tmp_path, caplog, packet, cause):
    io.imwrite(tmp_path / "a.jpg", RGB, io.Metadata(xmp=packet))
    assert cause in caplog.text
    assert io.read_image(tmp_path / "a.jpg")[1].xmp is None


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("big", [False, True])
def test_tiff_tags_in_every_layout(tmp_path, order, big):
    padded = IPTC + bytes(-len(IPTC) % 4)
    words = struct.unpack(f"{order}{len(padded) // 4}I", padded)  # as Photoshop declares them
    tags = [(271, "s", 0, "Maker"), (33432, "s", 0, "Mine"), (33723, "I", len(words), words)]
    tifffile.imwrite(tmp_path / "a.tif", RGB, bigtiff=big, byteorder=order, extratags=tags)
    metadata = io.read_image(tmp_path / "a.tif")[1]
    assert (metadata.exif, metadata.iptc) == ({271: "Maker", 33432: "Mine"}, padded)


def test_a_result_too_large_for_plain_tiff_keeps_its_exif(tmp_path, monkeypatch):
    monkeypatch.setattr(_tiff_write, "_BIG", 100)
    exif = {271: "Maker", 34665: {34855: 200, 42036: "Macro 100"}, 34853: {1: "N"}}
    io.imwrite(tmp_path / "a.tif", RGB * np.uint16(257), io.Metadata(exif=exif))
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        assert tiff.is_bigtiff
        assert tiff.pages.first.tags["ExifTag"].value["LensModel"] == "Macro 100"
    assert io.read_image(tmp_path / "a.tif")[1].exif == exif
