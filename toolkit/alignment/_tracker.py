"""Each frame's motion from the reference, measured against a recent frame that is focused alike."""

import dataclasses
import math

import numpy as np

from mfif.alignment._exposure import resembles
from mfif.alignment._geometry import centre_of, parameters, plausible
from mfif.alignment._motion import CLOSE, FAIR, Motion, refine, register, reverses
from mfif.alignment._scene import other_scene
from mfif.alignment._view import ENCODED, LINEAR, View
from mfif.kernels.runtime.jit import Array

STILL, NEGLIGIBLE = 0.25, 0.03
"""Motion of the corners, in pixels, that is left alone: before a stack has been seen to move, and after."""
EVIDENCE = 5.0
"""The first motion must exceed this many standard deviations."""
FRESH, WORN = 0.015, 0.1
"""An anchor serves until frames scatter around it half again as much as at first, within these limits."""
LONE = 18
"""Detail within this root mean square distance of its centre, in a view's pixels, may be a single spot."""
IDENTITY = np.array([1.0, 0, 0, 0])


@dataclasses.dataclass(eq=False)
class Placed:
    """A view with its motion from the reference, in the views' pixels, and the errors gathered on the way."""

    view: View
    matrix: Array = dataclasses.field(default_factory=lambda: np.eye(3))
    covariance: Array = dataclasses.field(default_factory=lambda: np.zeros((4, 4)))
    feigned: Array = dataclasses.field(default_factory=lambda: np.zeros(4))
    scatter: float = 0
    spread: Array = dataclasses.field(default_factory=lambda: np.zeros((4, 4)))
    least_scatter: float = math.inf
    """Of the frames that were measured against this one."""

    def then(self, motion: Motion, view: View) -> "Placed":
        """Place a view by its motion from this one."""
        errors = self.covariance + motion.covariance, self.feigned + motion.feigned
        scatter = math.hypot(self.scatter, motion.scatter)
        return Placed(view, motion.matrix @ self.matrix, *errors, scatter, motion.spread)


class Tracker:
    """Follows a stack outwards from its reference.

    Errors add up with each change of anchor, and not with each frame, so long stacks do not drift.
    """

    def __init__(self, reference: View, always: bool) -> None:
        self.reference = self.nearest = self.anchor = self.former = self.last = Placed(reference)
        self.moves, self.steps = always, 0
        self.centre = centre_of(reference.planes[0, 0])

    def turn_back(self) -> None:
        """Go on from the reference, with the frames on its other side."""
        self.anchor = self.former = self.last = self.reference
        self.steps = 0

    def follow(self, view: View) -> Array | None:
        """Return the matrix from the reference's view to this one, or None if it has not moved."""
        self.last = self._place(view)
        self.steps += 1
        if self.steps == 1:  # It stands in for a reference that is empty.
            self.nearest = self.last
        if self._travel(self.last.matrix) < (NEGLIGIBLE if self.moves else STILL):
            return None
        if not self.moves and self._evident(self.last):
            self.moves = any(
                resembles(known.view, view, self._guess(known)) for known in (self.reference, self.nearest)
            )
        return self.last.matrix if self.moves else None

    def _evident(self, placed: Placed) -> bool:
        values = parameters(placed.matrix, self.centre) - IDENTITY
        feigned, spread = placed.feigned, placed.spread
        extent = math.sqrt(max(spread[0, 0] - spread[0, 2:] @ spread[0, 2:], 0))
        if extent < min(LONE, 0.3 * math.hypot(*self.centre)):
            # A spot grows with its blur exactly as it would with scale, so only a plain shift counts.
            return math.hypot(*spread[2:] @ values) > STILL + extent * math.hypot(*values[:2])
        # Outlines spread unevenly, so a little of what they feign may lie in any direction.
        uneven = 0.01 * (feigned @ spread @ feigned) * np.linalg.pinv(spread)
        doubt = placed.covariance + np.outer(feigned, feigned) + uneven
        # Resampling gains nothing where the parts of a scene disagree nearly as much as they all move.
        # A trend over several frames needs less of a margin than a single step.
        least = min(max(4 / self.steps, 1.5) * placed.scatter, placed.scatter + 1 / placed.view.factor)
        certain = values @ np.linalg.solve(doubt, values) > EVIDENCE**2
        return certain and values @ spread @ values > least**2

    def _place(self, view: View) -> Placed:
        found: list[tuple[Motion, Placed]] = []
        related = False
        for anchor in dict.fromkeys((self.anchor, self.former, self.last, self.reference)):
            # After a frame that was out of order, the former anchor is the closer one.
            if found and (found[-1][0].scatter < WORN or anchor is not self.former):
                break
            motion = self._measure(anchor.view, view, self._guess(anchor))
            if not self.moves and self._illusory(motion, anchor, view):
                related = True
            elif motion is not None and plausible(motion.matrix @ anchor.matrix):
                found.append((motion, anchor))
        if not found:
            if not related:
                self._check_scene(view)
            # A frame that shows too little to be placed is most likely where its neighbour was.
            return dataclasses.replace(self.last, view=view, least_scatter=math.inf)
        motion, anchor = min(found, key=lambda pair: pair[0].scatter)
        placed = anchor.then(motion, view)
        anchor.least_scatter = min(anchor.least_scatter, max(motion.scatter, FRESH))
        self.former = anchor
        self.anchor = placed if motion.scatter > min(1.5 * anchor.least_scatter, WORN) else anchor
        return placed

    def _guess(self, anchor: Placed) -> Array:
        return self.last.matrix @ np.linalg.inv(anchor.matrix)

    def _illusory(self, motion: Motion | None, anchor: Placed, view: View) -> bool:
        """Tell whether defocus alone may have made up this motion, or the failure to find one."""
        if motion is not None:
            travel, close = self._travel(motion.matrix), motion.likeness >= CLOSE
            # Between a sharp frame and a very blurred one, outlines shift a little each their own way.
            if motion.likeness < FAIR or (not close and travel < 15 * motion.scatter * view.factor):
                return True
            if close and travel < 1:
                return False
        return reverses(anchor.view.pyramid(LINEAR), view.pyramid(LINEAR), self._guess(anchor))

    def _check_scene(self, view: View) -> None:
        for known in dict.fromkeys((self.anchor, self.last)):
            if other_scene(known.view, view, self._guess(known)):
                raise ValueError(
                    f"{view.name} cannot be aligned with {known.view.name}: it shows another scene, or has "
                    "moved too far; leave it out, or pass align=False (--no-align) to fuse frames as they are"
                )

    def _measure(self, anchor: View, view: View, guess: Array) -> Motion | None:
        """Return the motion under the reading of the values that explains the two frames better."""
        first = register(anchor.pyramid(ENCODED), view.pyramid(ENCODED), guess)
        if first is not None and not self.moves and self._travel(first.matrix) < STILL / 2:
            return first
        second = refine(anchor.pyramid(LINEAR), view.pyramid(LINEAR), first.matrix if first else guess)
        if first is None or second is None:
            return first or second
        better, worse = sorted((first, second), key=lambda motion: motion.scatter)
        # A plain outline that spreads with its blur fits as well as one that moves. Then less is likelier.
        slighter = 2 * self._travel(worse.matrix) < self._travel(better.matrix)
        if slighter and worse.scatter < 1.5 * better.scatter:
            better = worse
        return better._replace(likeness=max(first.likeness, second.likeness))

    def _travel(self, matrix: Array) -> float:
        """Return how far a matrix moves the frame's corners at most, in the frame's pixels."""
        a, b, c, d = parameters(matrix, self.centre) - IDENTITY
        return self.reference.view.factor * (math.hypot(a, b) * math.hypot(*self.centre) + math.hypot(c, d))
