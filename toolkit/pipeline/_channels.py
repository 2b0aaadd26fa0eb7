"""Fusing channels one by one, in a single pass over the frames.

A method pulls its frames from an iterator, so each channel's run waits on a thread of its own. The threads
take turns, and only ever one of them works.
"""

import contextlib
import contextvars
import dataclasses
import threading
from collections.abc import Callable, Iterator
from queue import SimpleQueue

from mfif.core.frames import Frame
from mfif.fusion import Fused
from mfif.pipeline._single_plane import fuse_unless_single


def fuse_each_channel(
    fuse: Callable[[Iterator[Frame]], Fused], frames: Iterator[Frame], channels: int
) -> list[Fused]:
    """Return the result of `fuse` on each of the frames' channels."""
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(contextlib.closing(_Run(fuse))) for _ in range(channels)]
        for frame in frames:
            for number, run in enumerate(runs):
                run.send(_channel(frame, number))
        return [run.finish() for run in runs]


def _channel(frame: Frame, number: int) -> Frame:
    pixels = frame.backend.copy(frame.pixels[:, :, number : number + 1])
    return dataclasses.replace(frame, pixels=pixels, levels=frame.levels and frame.levels.channel(number))


class _Run:
    """A method at work on one channel, as a coroutine that is sent its frames."""

    def __init__(self, fuse: Callable[[Iterator[Frame]], Fused]) -> None:
        self._inbox: SimpleQueue[Frame | BaseException | None] = SimpleQueue()
        self._outbox: SimpleQueue[Fused | BaseException | None] = SimpleQueue()
        work = contextvars.copy_context().run
        threading.Thread(target=work, args=(self._work, fuse), name="mfif-channel", daemon=True).start()

    def send(self, frame: Frame | None) -> Fused | None:
        """Hand over a frame, or None after the last, and wait until the method has dealt with it."""
        self._inbox.put(frame)
        if isinstance(reply := self._outbox.get(), BaseException):
            raise reply
        return reply

    def finish(self) -> Fused:
        result = self.send(None)
        assert result is not None
        return result

    def close(self) -> None:
        self._inbox.put(GeneratorExit())

    def _work(self, fuse: Callable[[Iterator[Frame]], Fused]) -> None:
        try:
            self._outbox.put(fuse_unless_single(fuse, self._frames()))
        except BaseException as error:
            self._outbox.put(error)

    def _frames(self) -> Iterator[Frame]:
        while (message := self._inbox.get()) is not None:
            if isinstance(message, BaseException):
                raise message
            yield message
            self._outbox.put(None)
