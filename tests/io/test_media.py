"""Video and HEIC, which need the media extra."""

import itertools
import pickle
import sys
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image, ImageOps

from mfif import io
from mfif.core.source import visiting_order
from mfif.io import _video
from tests.io.samples import PROFILE, camera_exif, stripes

RAMP = np.dstack([np.linspace(30, 220, 64 * 48).reshape(48, 64)] * 3).astype(np.uint8)
RAMP[:16, :16] = 250


def numbered(count):
    """Return frames of which number n has the grey level 4 n in a corner."""
    frames = np.array([np.roll(RAMP, n, axis=1) for n in range(count)])
    frames[:, 32:, :16] = 4 * np.arange(count)[:, None, None, None]
    return frames


def number_of(frame):
    return round(frame[36:44, 4:12].mean() / 4)


def save_video(path, frames, codec="libx264", layout="yuv420p", options=None, turn=None, start=0, **tags):
    av = pytest.importorskip("av")
    with av.open(str(path), "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream(codec, 25, {"x265-params": "log-level=0", **(options or {})})
        stream.height, stream.width, stream.pix_fmt = *frames[0].shape[:2], layout
        stream.bit_rate, stream.codec_context.thread_count = 2_000_000, 1
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        if turn:
            stream.set_display_rotation(turn[0], hflip=turn[1])
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24" if pixels.dtype == np.uint8 else "rgb48le")
            matrix = {1: "ITU709", 9: "BT2020"}.get(tags.get("colorspace"))
            levels = tags.get("color_range", 0 if "j" in layout else 1)
            frame = frame.reformat(format=layout, dst_colorspace=matrix, dst_color_range=levels)
            frame.pts, frame.time_base = start + number, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("suffix", "codec", "options"),
    [
        ("mp4", "libx264", {"g": "8"}),
        ("mp4", "libx264", {"g": "8", "x264-params": "open-gop=1:b-adapt=0"}),
        ("mov", "libx265", {"x265-params": "log-level=0:keyint=8:pools=none"}),
        ("mkv", "libx264", {"g": "8"}),
        ("mts", "libx264", {"g": "8"}),
        ("avi", "libx264", {"g": "8"}),
        ("avi", "mpeg4", {"g": "8", "bf": "2"}),
        ("avi", "mjpeg", {}),
        ("webm", "libvpx-vp9", {"g": "8", "cpu-used": "8"}),
    ],
)
def test_video_frames_come_in_any_order(tmp_path, rng, suffix, codec, options):
    layout = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    stack = io.open_stack(save_video(tmp_path / f"a.{suffix}", numbered(40), codec, layout, options))
    assert (stack.shape, stack.dtype) == ((40, 48, 64, 3), np.uint8)
    order = [*visiting_order(40, None), *rng.integers(40, size=20).tolist()]
    assert [number_of(stack[n]) for n in order] == order
    assert number_of(pickle.loads(pickle.dumps(stack))[13]) == 13


@pytest.mark.parametrize("step", [1, 3])
@pytest.mark.parametrize("keyframe_interval", [10, 999])
def test_the_pipelines_order_decodes_each_frame_at_most_twice(tmp_path, monkeypatch, keyframe_interval, step):
    options = {"g": str(keyframe_interval), "sc_threshold": "0"}
    stack = io.open_stack(save_video(tmp_path / "a.mp4", numbered(60), options=options))[::step]
    decoded, frames_from = itertools.count(), _video._frames_from
    monkeypatch.setattr(_video, "_SPOOL_IN_MEMORY", 20000)
    monkeypatch.setattr(_video, "_frames_from", lambda *a: (f for f, _ in zip(frames_from(*a), decoded)))  # noqa: B905
    order = visiting_order(len(stack), None)
    assert [number_of(stack[n]) for n in order] == [n * step for n in order]
    assert next(decoded) <= 2 * 60


def test_a_trimmed_video_starts_where_players_start_it(tmp_path):
    stack = io.open_stack(save_video(tmp_path / "a.mov", numbered(20), options={"g": "8"}, start=-3))
    assert [number_of(frame) for frame in stack] == list(range(3, 20))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_video_is_upright(tmp_path, quarters, mirrored):
    path = save_video(tmp_path / "a.mov", [RAMP] * 2, turn=(90 * quarters, mirrored))
    expected = np.rot90(RAMP, quarters)[:, :: -1 if mirrored else 1]
    assert np.abs(io.open_stack(path)[0] - expected.astype(float)).mean() < 2


@pytest.mark.parametrize(
    "tags", [{}, {"colorspace": 1}, {"colorspace": 9}, {"colorspace": 1, "color_range": 2}]
)
def test_video_colours(tmp_path, tags):
    path = save_video(tmp_path / "a.mp4", np.full((2, 48, 64, 3), (200, 60, 20), np.uint8), **tags)
    assert io.open_stack(path)[0][20, 20].tolist() == pytest.approx((200, 60, 20), abs=2)


def test_ten_bit_hdr_video_keeps_its_levels_and_its_colour_space(tmp_path):
    ramp = np.dstack([np.linspace(20000, 24000, 64 * 48).reshape(48, 64)] * 3).astype(np.uint16)
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": 18}
    stack = io.open_stack(save_video(tmp_path / "a.mkv", [ramp] * 2, "ffv1", "yuv420p10le", **tags))
    np.testing.assert_allclose(stack[0], ramp, atol=150)
    assert len(np.unique(stack[0][..., 1])) > 50  # 8 bits would have 16.
    assert stack.metadata(0).png_colour == {"cICP": bytes([9, 18, 0, 1])}
    assert "HLG".encode("utf-16-be") in stack.metadata(0).icc


@pytest.mark.parametrize("kept", [0.05, 0.7, 0.99])
def test_a_truncated_video_is_refused(tmp_path, kept):
    path = save_video(tmp_path / "a.mp4", numbered(40))
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(ValueError, match=r"a\.mp4.*incomplete"):
        list(io.open_stack(path))


def test_damage_within_a_video_is_not_painted_over(tmp_path):
    path = save_video(tmp_path / "a.mp4", stripes(8, 64, 16))
    data = path.read_bytes()
    middle = len(data) // 2
    path.write_bytes(data[:middle] + bytes(512) + data[middle + 512 :])
    with pytest.raises(ValueError, match=r"a\.mp4.*damaged"):
        list(io.open_stack(path))


def save_heic(path, mode, pixels, **options):
    pillow_heif = pytest.importorskip("pillow_heif")
    image = pillow_heif.from_bytes(mode, pixels.shape[1::-1], pixels.tobytes())
    image.save(path, quality=-1, chroma=444, **options)


@pytest.mark.parametrize("orientation", [1, 6, 3])
def test_heic_is_turned_once_and_keeps_its_tags(tmp_path, orientation):
    pixels = stripes(2, 66, 41)[0]
    save_heic(
        tmp_path / "a.heic", "RGB", pixels, exif=camera_exif(orientation), icc_profile=PROFILE, xmp=b"<x/>"
    )
    expected = Image.fromarray(pixels)
    expected.getexif()[274] = orientation
    image, metadata = io.read_image(tmp_path / "a.heic")
    np.testing.assert_allclose(image, ImageOps.exif_transpose(expected), atol=2)
    assert (metadata.icc, metadata.xmp, metadata.exif[271]) == (PROFILE, b"<x/>", "Maker")


@pytest.mark.parametrize(("mode", "channels"), [("RGB;16", 3), ("I;16", 1), ("RGBA;16", 4)])
def test_ten_bit_heic(tmp_path, mode, channels):
    pixels = np.dstack([np.linspace(0, 65535, 64 * 64).reshape(64, 64)] * channels).astype(np.uint16)
    save_heic(tmp_path / "a.heic", mode, pixels, color_primaries=12, transfer_characteristics=13)
    image, metadata = io.read_image(tmp_path / "a.heic")
    np.testing.assert_allclose(image, pixels.squeeze(), atol=130)
    assert metadata.icc
    assert metadata.alpha == (channels == 4)


@pytest.mark.parametrize(("brand", "module"), [(b"heic", "pillow_heif"), (b"qt  ", "av")])
def test_without_the_extra_the_error_names_it(tmp_path, monkeypatch, brand, module):
    (tmp_path / "a.bin").write_bytes(b"\0\0\0\x18ftyp" + brand + bytes(12))
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=r"a\.bin.*media extra"):
        io.imread(tmp_path / "a.bin")
