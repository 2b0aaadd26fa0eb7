"""A focus sweep in a video file, through PyAV. Frames can be read in any order, in linear time."""

import bisect
import contextlib
import functools
import math
import tempfile
import threading
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np

from mfif.io._metadata import Metadata
from mfif.io._plane import Array, Plane, Unsupported
from mfif.io._profiles import in_coded_space
from mfif.kernels.runtime.threads import thread_count

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import InputContainer

_SPOOL_IN_MEMORY = 2**27  # bytes of waiting frames; more go to a temporary file
_MAX_SHORTFALL = 0.5  # seconds by which the frames may end before the duration that the header states
_UNSPECIFIED = 2  # H.273's code for a missing tag
_HD_HEIGHT = 720  # Players take untagged video of this size for BT.709, and smaller for BT.601.
# EXIF's orientation for the signs of a display matrix's first two rows and columns
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


class _Entry(NamedTuple):
    """A keyframe, at which decoding can begin."""

    number: int
    """That of the first frame that decoding then gives."""
    pts: int | None = None
    """When it is shown; None for the file's start."""
    dts: int = 0
    """When it is decoded."""


def planes(path: Path) -> list[Plane]:
    """Describe every frame of a video. Its packets are read, but only the first frame is decoded."""
    with _open(path) as (container, stream):
        count, entries = _index(container, stream)
        aspect = stream.sample_aspect_ratio or 1
    with contextlib.closing(_frames_from(path, entries[0])) as frames:
        first = next(frames, None)
    if first is None:
        raise EOFError("it has no frames")
    layout = first.format
    grey = len(layout.components) == 1 and not layout.has_palette
    shape = first.height, round(first.width * aspect), 1 if grey else 3
    dtype = np.dtype(np.uint16 if layout.components[0].bits > 8 else np.uint8)
    decoder = _Decoder(path, count, entries, shape, dtype)
    describe = functools.partial(in_coded_space, Metadata(), first.color_primaries, first.color_trc, grey)
    turn = _orientation(first)
    return [
        Plane(
            path, shape, dtype, functools.partial(decoder.frame, n), describe, False, turn, part=f"frame {n}"
        )
        for n in range(count)
    ]


class _Decoder:
    """Decodes forwards from keyframes. Going backwards, it spools the frames that it passes."""

    def __init__(
        self, path: Path, count: int, entries: list[_Entry], shape: tuple[int, int, int], dtype: np.dtype
    ) -> None:
        self._video = path, count, entries, shape, dtype
        self._path, self._count, self._entries, self._shape, self._dtype = self._video
        self._lock = threading.Lock()
        self._frames: Generator[VideoFrame, None, None] | None = None
        self._next = 0  # the number of the frame that `_frames` gives next
        self._last = 0  # and of that which was last asked for
        self._spool: IO[bytes] | None = None
        self._spooled: dict[int, int] = {}  # each waiting frame's offset

    def __reduce__(self) -> tuple[type["_Decoder"], tuple[object, ...]]:
        return _Decoder, self._video  # Another process opens the file for itself.

    def frame(self, number: int) -> Array:
        """Return a frame as it is stored, in grey or RGB."""
        with self._lock:
            step, self._last = self._last - number, number
            try:
                return self._unspooled(number) if number in self._spooled else self._decoded(number, step)
            except BaseException:
                self._close()
                raise

    def _decoded(self, number: int, step_back: int) -> Array:
        entry = self._entries[bisect.bisect(self._entries, number, key=lambda entry: entry.number) - 1]
        self._empty_spool()
        if self._frames is None or not entry.number <= self._next <= number:
            self._close()
            self._frames, self._next = _frames_from(self._path, entry), entry.number
        for passed in range(self._next, number + 1):
            frame = next(self._frames, None)
            if frame is None or frame.is_corrupt:
                raise EOFError(f"frame {passed} cannot be decoded")
            if passed < number and step_back > 0 and (number - passed) % step_back == 0:
                self._spool = self._spool or tempfile.SpooledTemporaryFile(_SPOOL_IN_MEMORY)  # noqa: SIM115
                self._spooled[passed] = self._spool.tell()
                self._spool.write(self._pixels(frame).tobytes())
        assert frame is not None
        self._next = number + 1
        if step_back > 0 or self._next == self._count:
            self._close()
        return self._pixels(frame)

    def _unspooled(self, number: int) -> Array:
        assert self._spool
        self._spool.seek(self._spooled.pop(number))
        size = math.prod(self._shape) * self._dtype.itemsize
        pixels = np.frombuffer(bytearray(self._spool.read(size)), self._dtype)
        if not self._spooled:
            self._empty_spool()
        return pixels

    def _empty_spool(self) -> None:
        if self._spool:
            self._spool.close()
        self._spool, self._spooled = None, {}

    def _close(self) -> None:
        if self._frames:
            self._frames.close()
        self._frames = None

    def _pixels(self, frame: "VideoFrame") -> Array:
        from av.video.reformatter import Interpolation as Flag

        height, width, channels = self._shape
        names = ("gray", "gray16le") if channels == 1 else ("rgb24", "rgb48le")
        untagged_hd = frame.colorspace == _UNSPECIFIED and min(height, width) >= _HD_HEIGHT
        return frame.to_ndarray(
            width=width,
            height=height,
            format=names[self._dtype.itemsize - 1],
            src_colorspace="ITU709" if untagged_hd else None,
            src_color_range=frame.color_range,
            # Without these flags, colour comes in blocks of 2 × 2 pixels and a level too dark.
            interpolation=Flag.BICUBIC | Flag.ACCURATE_RND | Flag.FULL_CHR_H_INT,
            threads=thread_count(),
        )


@contextlib.contextmanager
def _open(path: Path) -> Iterator[tuple["InputContainer", "VideoStream"]]:
    try:
        import av
    except ImportError as error:
        raise ImportError("video files need PyAV; install mfif with its media extra") from error
    # Given a name, FFmpeg would read one with a colon as an address.
    with path.open("rb") as file, av.open(file, "r") as container:
        if not container.streams.video:
            raise Unsupported("it holds no video, or its header is incomplete")
        yield container, container.streams.video[0]


def _index(container: "InputContainer", stream: "VideoStream") -> tuple[int, list[_Entry]]:
    """Return the number of frames, and the entries in order."""
    shown, keyframes, end = [], [], 0
    for packet in container.demux(stream):
        if packet.is_corrupt:
            raise EOFError("its data is truncated")
        if packet.size and packet.is_keyframe:
            keyframes.append((packet.pts, packet.dts))
        # A trimmed file marks the frames that are only there to decode others.
        if packet.size and keyframes and not packet.is_discard:
            shown.append(packet.pts)
            end = max(end, (packet.pts or packet.dts or 0) + (packet.duration or 0))
    if stream.duration and stream.time_base:
        missing = ((stream.start_time or 0) + stream.duration - end) * stream.time_base
        if missing > _MAX_SHORTFALL:
            raise EOFError(f"its last {float(missing):.1f} s are missing")
    times = sorted(time for time in shown if time is not None)
    if len(times) < len(shown) or not times:  # Without times, there is nothing to seek by.
        return len(shown), [_Entry(0)]
    times = times[bisect.bisect_left(times, keyframes[0][0] or 0) :]  # Earlier ones refer to what was cut.
    later = [(pts, pts if dts is None else dts) for pts, dts in keyframes[1:] if pts is not None]
    return len(times), [_Entry(0), *(_Entry(bisect.bisect_left(times, p), p, d) for p, d in later)]


def _frames_from(path: Path, entry: _Entry) -> Generator["VideoFrame", None, None]:
    """Yield frames in the order in which they are shown."""
    with _open(path) as (container, stream):
        stream.codec_context.thread_count = thread_count()
        if entry.pts is not None:
            container.seek(entry.dts, stream=stream)
        keyframe = None
        for packet in container.demux(stream):
            if keyframe is None and packet.is_keyframe and entry.pts in (None, packet.pts):
                keyframe = packet
            if keyframe is not None:
                # Frames that are shown before their keyframe refer to the previous one too.
                start = -math.inf if keyframe.pts is None else keyframe.pts
                yield from (f for f in stream.decode(packet) if f.pts is None or f.pts >= start)


def _orientation(frame: "VideoFrame") -> int:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1
    a, b, _, c, d = np.sign(np.frombuffer(bytes(matrix), np.int32)[:5]).tolist()
    return _ORIENTATIONS.get((a, b, c, d), 1)
