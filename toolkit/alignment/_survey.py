"""Deciding what is to be done to each frame of a stream, from its `View` alone."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from mfif.alignment._light import Thumbnail
from mfif.alignment._photometer import Exposure, Photometer
from mfif.alignment._scene import other_scene, unlit
from mfif.alignment._spoiled import changed_part, difference
from mfif.alignment._tracker import Placed, Tracker
from mfif.alignment._verify import CLEAR, OVERWHELMING, UNEXPLAINED, Comparison, glows
from mfif.alignment._view import READINGS, View
from mfif.core.frames import drained
from mfif.core.report import FrameRecord
from mfif.kernels.runtime.arrays import Array

T = TypeVar("T")

LONGEST_FAULT = 3
"""A change that is gone within this many frames was a fault. One that lasts belongs to the scene."""
RETURNED = 1 / 3
"""A change is gone once this share of it is left."""
ALL_OVER = 0.9
"""The share of a frame from which a change is no longer to a part of it."""
ODD_EXPOSURE = 0.4
"""A reference gives way if the logarithm of its neighbours' gains is this large: in sRGB, over a stop."""


class Policy(NamedTuple):
    """What is known of a stack, and what its user asked for."""

    always: bool
    """Whether any correction that helps is made, and not only one that clearly does."""
    from_stage: bool
    colours: bool
    chosen: bool
    """Whether the user named the reference."""


@dataclasses.dataclass(eq=False)
class Finding(Generic[T]):
    """What was found out about one frame. `payload` is whatever the caller needs back with it."""

    payload: T
    record: FrameRecord
    placed: Placed
    exposure: Exposure | None = None
    matched: bool = True
    measurements: bool = False
    """Whether it was treated as a microscope's slice, where that came to matter."""
    spoiled: Array | None = None
    """A mask on its thumbnail."""
    unrelated: bool = False
    """Whether it surely shows another scene."""
    black: bool = False
    replaces: str | None = None
    """For a reference that was not the first choice: that frame's name."""

    def refusal(self) -> ValueError | None:
        """Return the error for a frame that surely shows something else."""
        if not self.unrelated:
            return None
        return ValueError(
            f"{self.record.name} cannot be aligned with its neighbours: it shows another scene, or has moved "
            "too far; leave it out, or pass align=False (--no-align) to fuse frames as they are"
        )


def surveyed(views: Iterator[tuple[T, FrameRecord, View]], policy: Policy) -> Iterator[Finding[T]]:
    """Yield the finding for each frame, the reference's first. Few are held back, and only while in doubt."""
    opening = list(itertools.islice(views, 1))
    if opening[0][2].tiny:
        for payload, record, view in itertools.chain(drained(opening), views):
            yield Finding(payload, record, Tracker(view, False).reference)
        return
    turn = opening[0][1].number - 1
    survey = _Survey(*opening.pop(), policy, turn)
    findings = survey.run(views)
    first = list(itertools.islice(findings, 1))
    if not policy.chosen and _far_off(first[0]):
        first += itertools.islice(findings, 1)
    if survey.reference_is_odd(first):
        # Start again from the next frame, which then finds out what is wrong with this one.
        again = [first[0], survey.reference, *first[1:], *survey.waiting()]
        name, entries = survey.reference.record.name, [(f.payload, f.record, f.placed.view) for f in again]
        del again, first[:]
        survey = _Survey(*entries.pop(0), policy, turn)
        survey.reference.replaces = name
        findings = survey.run(itertools.chain(drained(entries), views))
    first.insert(0, survey.release_reference())
    yield from itertools.chain(drained(first), findings)


def _far_off(finding: Finding[T]) -> bool:
    tone = finding.exposure and finding.exposure.thumbnail.tone
    return tone is not None and abs(np.log(tone.gain).mean()) > ODD_EXPOSURE


def _thumbnail(finding: Finding[T]) -> Thumbnail:
    assert finding.exposure is not None
    return finding.exposure.thumbnail


class _Survey(Generic[T]):
    """Measures frames outwards from a reference, and holds back those that look spoiled until it is sure."""

    def __init__(self, payload: T, record: FrameRecord, view: View, policy: Policy, turn: int) -> None:
        self._policy, self._turn = policy, turn
        self._tracker = Tracker(view, policy.always)
        self._home = Thumbnail.of(view, self._tracker.still)
        self._photometer = Photometer(self._home, policy.always)
        self.reference = Finding(payload, record, self._tracker.reference, Exposure(self._home))
        self._sound = [self._home]  # The last two frames that were accepted
        self._held: list[Finding[T]] = []
        self._ready: list[Finding[T]] = []
        self._accepted, self._outvoted, self._glows = 0, False, False

    def release_reference(self) -> Finding[T]:
        """Return the reference's finding, and let go of its payload."""
        reference = self.reference
        del self.reference
        return reference

    def waiting(self) -> list[Finding[T]]:
        """Return the frames that have been read, but not yet yielded."""
        return [*self._ready, *self._held]

    def run(self, views: Iterator[tuple[T, FrameRecord, View]]) -> Iterator[Finding[T]]:
        """Yield the findings of the frames after the reference."""
        for payload, record, view in views:
            self._step(payload, record, view)
            del payload
            yield from drained(self._ready)
        self._settle_at_end()
        yield from drained(self._ready)

    def reference_is_odd(self, first: list[Finding[T]]) -> bool:
        """Tell whether the `first` frames agree with each other, and not with the reference."""
        if self._outvoted or len(first) < 2 or not all(map(_far_off, first)):
            return self._outvoted
        tones = [_thumbnail(finding).tone for finding in first]
        one, other = (np.log(tone.gain).mean() for tone in tones if tone is not None)
        return bool(abs(one - other) < ODD_EXPOSURE / 3)

    def _step(self, payload: T, record: FrameRecord, view: View) -> None:
        if record.number == self._turn and self._accepted:
            self._settle_at_end()
            self._tracker.turn_back()
            self._photometer.turn_back()
            self._sound = [self._home]
        self._take(self._examine(payload, record, view))

    def _examine(self, payload: T, record: FrameRecord, view: View) -> Finding[T]:
        policy, tracker, known = self._policy, self._tracker, self._sound[-1]

        @functools.cache
        def measurements() -> bool:
            views = self._home.view, known.view, view
            self._glows = self._glows or any(glows(each, policy.colours) for each in views)
            return policy.from_stage or (self._glows and not tracker.moves)

        def bound() -> float:
            return OVERWHELMING / 2 if policy.from_stage else OVERWHELMING if measurements() else CLEAR

        def may_flicker() -> bool:
            if policy.from_stage or placed.moved or tracker.moves:
                return not policy.from_stage
            still = tracker.still
            verdicts = (Comparison(known.view, view, reading).verdict(still, still) for reading in READINGS)
            return not measurements() and any(verdict.unexplained < UNEXPLAINED for verdict in verdicts)

        placed = tracker.place(view, bound)
        plain = Thumbnail.of(view, placed.applied)
        exposure = self._photometer.match(plain, may_flicker)
        finding = Finding(payload, record, placed, exposure, placed.anchor is not None)
        spoiled = changed_part(known, exposure.thumbnail)
        # A frame that matches, and has changed all over, is only exposed differently.
        if spoiled is not None and not (finding.matched and spoiled.mean() > ALL_OVER) and not measurements():
            rest = self._photometer.match(plain._replace(seen=plain.seen & ~spoiled), may_flicker)
            thumbnail = plain._replace(tone=rest.thumbnail.tone)
            finding.exposure = rest._replace(thumbnail=thumbnail, anchors=exposure.anchors)
            finding.spoiled = changed_part(known, _thumbnail(finding))
        if not (finding.matched and exposure.verified) and unlit(known, plain) and not measurements():
            finding.black, finding.spoiled = True, np.ones_like(plain.seen)
        elif not finding.matched and not measurements():
            finding.unrelated = other_scene(known, plain)
        finding.measurements = bool(measurements.cache_info().currsize) and measurements()
        return finding

    def _take(self, finding: Finding[T]) -> None:
        sound = (finding.spoiled is None and not finding.unrelated) or self._has_returned(finding)
        if sound and finding.measurements:
            for held in self._held:
                held.spoiled, held.unrelated, held.black = None, False, False
        # A frame that matches nothing says nothing against the held ones.
        if sound and (finding.matched or finding.measurements or not self._held):
            finding.spoiled = None
            self._accept(finding)
        else:
            self._held.append(finding)
            if sound or len(self._held) > LONGEST_FAULT:
                self._settle_lasting()

    def _has_returned(self, finding: Finding[T]) -> bool:
        """Tell whether a frame looks as before where the held ones do not, whatever else has changed."""
        if finding.black or finding.unrelated or not self._held or (part := self._held[-1].spoiled) is None:
            return False
        now, then = (abs(difference(self._sound[-1], _thumbnail(each))) for each in (finding, self._held[-1]))
        return bool(now[part].mean() < RETURNED * then[part].mean() and now.mean() < then.mean() / 2)

    def _settle_at_end(self) -> None:
        """Nothing follows the held frames, so a change counts as a fault only where all was calm before."""
        while self._held and len(self._sound) < 2:
            self._settle_lasting()
        if not self._held:
            return
        calm = abs(difference(*self._sound))
        for finding in self._held:
            if (part := finding.spoiled) is not None and not finding.black:
                change = abs(difference(self._sound[-1], _thumbnail(finding)))
                if calm[part].mean() > RETURNED**2 * change[part].mean():
                    finding.spoiled = None
        self._ready += drained(self._held)

    def _settle_lasting(self) -> None:
        """The held frames' change has not gone away. It is the scene's own, or the reference is at fault."""
        first, last = self._held[0], self._held[-1]
        if not self._accepted and not first.black:
            agree = first is not last and changed_part(_thumbnail(first), _thumbnail(last)) is None
            self._outvoted |= unlit(_thumbnail(first), self._home) or (
                agree and not self._comes_into_focus(first)
            )
        later, self._held = self._held[1:], []
        if first.black or first.unrelated:
            self._ready.append(first)
        else:
            first.spoiled = None
            self._accept(first)
        for finding in later:
            self._step(finding.payload, finding.record, finding.placed.view)

    def _comes_into_focus(self, neighbour: Finding[T]) -> bool:
        return not neighbour.unrelated and changed_part(_thumbnail(neighbour), self._home) is None

    def _accept(self, finding: Finding[T]) -> None:
        assert finding.exposure is not None
        self._tracker.accept(finding.placed)
        self._photometer.accept(finding.exposure)
        self._sound, self._accepted = [self._sound[-1], finding.exposure.thumbnail], self._accepted + 1
        self._ready += [*drained(self._held), finding]
