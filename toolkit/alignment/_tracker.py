"""Each frame's motion from the reference, measured against a recent frame and verified before it is used."""

import dataclasses
import math
from collections.abc import Callable

from mfif.alignment._geometry import Motion, plausible
from mfif.alignment._motion import HOMOGRAPHY, Estimate, refine, register, with_local_warp
from mfif.alignment._verify import (
    CLEAR,
    FURTHER,
    LEAST_MOTION,
    OVERWHELMING,
    Comparison,
    Verdict,
    against_rest,
)
from mfif.alignment._view import ENCODED, LINEAR, View
from mfif.kernels.alignment.tiles import TILE

FRESH, WORN = 0.015, 0.1
"""An anchor serves until frames scatter around it half again as much as at first, within these limits, in a
view's pixels."""
VOTES = 2
"""Once one reading of the values has fitted better this many times more, the other is no longer tried."""


@dataclasses.dataclass(eq=False)
class Placed:
    """A view with its motion from the reference's."""

    view: View
    motion: Motion
    """As measured. It is applied only if `moved`."""
    moved: bool = False
    anchor: "Placed | None" = None
    """What it was measured against, until it is accepted. None if it matched nothing."""
    scatter: float = 0
    verdicts: dict[str, Verdict] = dataclasses.field(default_factory=dict)
    """For "motion", "perspective" and "local warp", where they were tried."""
    least_scatter: float = math.inf
    """Of the frames that were measured against this one."""

    @property
    def travel(self) -> float:
        """How far `motion` moves the frame's corners at most, in the frame's pixels."""
        return self.motion.distance() * self.view.factor

    @property
    def applied(self) -> Motion:
        """The motion that is corrected."""
        return self.motion if self.moved else Motion(self.view.size)


class Tracker:
    """Follows a stack outwards from its reference.

    Errors add up with each change of anchor, and not with each frame, so long stacks do not drift.
    """

    def __init__(self, reference: View, always: bool) -> None:
        self.still = Motion(reference.size)
        self.reference = Placed(reference, self.still)
        self.moves = always
        """Whether the stack has been shown to move. From then on any motion that helps is corrected."""
        self._votes = 0
        self._futile = [0.0, 0.0]  # The disagreement at which nothing, and no local warp, last helped
        self.turn_back()

    def turn_back(self) -> None:
        """Go on from the reference, with the frames on its other side."""
        self.anchor = self._former = self.last = self.reference
        # Slow drift shows only over several steps, so frames from further back are kept too.
        self._milestones, self._steps = [self.reference] * 2, 0

    def place(self, view: View, bound: Callable[[], float]) -> Placed:
        """Find a frame's motion. `bound` gives the share of the residual that a first motion may leave."""
        found: list[tuple[Estimate, int, Placed]] = []
        for anchor in dict.fromkeys((self.anchor, self._former, self.last, self.reference)):
            # After a frame that was out of order, the former anchor is the closer one.
            if found and (found[-1][0].scatter < WORN or anchor is not self._former):
                break
            best = self._estimate(anchor, view)
            if best and plausible(anchor.motion.then(best[0].motion).matrix):
                found.append((*best, anchor))
        if not found:  # A frame that shows too little to be placed is most likely where its neighbour was.
            return Placed(view, self.last.motion, self.last.moved)
        estimate, reading, anchor = min(found, key=lambda entry: entry[0].scatter)
        placed = Placed(view, anchor.motion.then(estimate.motion), False, anchor, estimate.scatter)
        if self.moves or self._first_motion(placed, anchor, bound):
            self._choose(placed, anchor, estimate, reading)
        return placed

    def accept(self, placed: Placed) -> None:
        """Build on a frame that has proved sound."""
        self.moves |= placed.moved
        self.last, self._steps = placed, self._steps + 1
        if self._steps.bit_count() == 1:
            self._milestones = [self._milestones[1], placed]
        if (anchor := placed.anchor) is not None:
            anchor.least_scatter = min(anchor.least_scatter, max(placed.scatter, FRESH))
            worn = placed.scatter > min(1.5 * anchor.least_scatter, WORN) or not (
                anchor.moved or not placed.moved
            )
            self._former, self.anchor, placed.anchor = anchor, placed if worn else anchor, None

    def _guess(self, anchor: Placed) -> Motion:
        """Return the motion from an anchor to a frame that lies where the last one did."""
        return (
            self.still
            if anchor is self.last
            else anchor.motion.inverse().then(self.last.motion)._replace(flow=None)
        )

    def _estimate(self, anchor: Placed, view: View) -> tuple[Estimate, int] | None:
        """Return the similarity under the reading of the values that fits the two frames better."""
        reading, guess = LINEAR if self._votes <= -VOTES else ENCODED, self._guess(anchor)
        first = register(anchor.view.pyramid(reading), view.pyramid(reading), guess)
        still = first and not self.moves and first.motion.distance() * view.factor < LEAST_MOTION / 2
        if first and (still or abs(self._votes) >= VOTES):
            return first, reading
        other, start = 1 - reading, first.motion if first else guess
        second = refine(anchor.view.pyramid(other), view.pyramid(other), start)
        if second is None:
            return first and (first, reading)
        best = (first, reading) if first and first.scatter < second.scatter else (second, other)
        self._votes += 1 if best[1] == ENCODED else -1
        return best

    def _first_motion(self, placed: Placed, anchor: Placed, bound: Callable[[], float]) -> bool:
        """Tell whether a stack that has seemed still so far clearly moves."""
        view, measured = placed.view, placed.motion
        for earlier in dict.fromkeys((self.reference, self._milestones[0], anchor)):
            motion = earlier.motion.inverse().then(measured)
            if motion.distance() * view.factor < LEAST_MOTION:
                continue
            placed.verdicts["motion"] = verdict = against_rest(earlier.view, view, motion)
            # Defocus shifts outlines a little, so a slight motion needs a trend or overwhelming evidence.
            slight = motion.distance() < (
                0.5 if self.last is self.reference else 3 * LEAST_MOTION / view.factor
            )
            # After a true leap, tiles at rest explain nothing. If they nearly do, a pattern has repeated.
            leap = motion.distance() > TILE / 2
            limit = OVERWHELMING / 2 if leap else OVERWHELMING if slight else CLEAR
            if verdict.holds(bound()) and verdict.ratio < limit:
                # What was measured up to `earlier` has not been borne out, so that frame has not moved.
                anchor.motion = self.last.motion = earlier.motion.inverse().then(anchor.motion)
                return True
            if earlier is anchor and verdict.credulous > 1:
                placed.motion = anchor.motion
        return False

    def _choose(self, placed: Placed, anchor: Placed, estimate: Estimate, reading: int) -> None:
        """Give a frame the simplest motion that nothing more flexible clearly betters."""
        view, motion = placed.view, estimate.motion
        comparison, rival = Comparison(anchor.view, view, reading), self._guess(anchor)
        if self.moves:
            placed.verdicts["motion"] = verdict = comparison.verdict(motion, rival)
            motion = motion if verdict.ratio < 1 else rival
        pyramids = anchor.view.pyramid(reading), view.pyramid(reading)

        # Only where the parts of the frame disagree is there more to find.
        if estimate.stray * view.factor > max(LEAST_MOTION / 2, self._futile[0] / FURTHER**2):
            stray, wider = estimate.stray, refine(pyramids[0][:1], pyramids[1], motion, HOMOGRAPHY)
            if wider and (verdict := comparison.verdict(wider.motion, motion)).holds(FURTHER):
                motion, stray, placed.verdicts["perspective"] = wider.motion, wider.stray, verdict
            if stray * view.factor > max(LEAST_MOTION / 2, self._futile[1] / FURTHER**2):
                local = with_local_warp(*pyramids, motion)
                if (verdict := comparison.verdict(local, motion)).holds(FURTHER**2):
                    motion, placed.verdicts["local warp"] = local, verdict
                self._futile[1] = 0 if motion is local else stray * view.factor
            self._futile[0] = 0 if placed.verdicts.keys() - {"motion"} else estimate.stray * view.factor
        placed.motion = anchor.motion.then(motion)
        placed.moved = placed.travel > LEAST_MOTION / 4 or placed.motion.flow is not None
