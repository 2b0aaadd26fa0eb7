"""Each frame's motion from the reference, measured against a recent frame that is focused alike."""

import dataclasses
import math

import numpy as np

from mfif.alignment._motion import Motion, centre_of, parameters, plausible, refine, register
from mfif.alignment._scene import other_scene
from mfif.alignment._view import ENCODED, LINEAR, View
from mfif.kernels.jit import Array

STILL, NEGLIGIBLE = 0.2, 0.03
"""Motion of the corners, in pixels, that is left alone: before a stack has been seen to move, and after."""
EVIDENCE = 5.0
"""The first motion must exceed this many standard deviations."""
SCATTER_SHARE = 0.3
"""Parts of a scene stray together, so this share of their scatter does not average out."""
ANCHOR_WEAR = 1.5
"""An anchor is replaced when frames scatter this many times as much around it as they first did."""
IDENTITY = np.array([1.0, 0, 0, 0])


@dataclasses.dataclass
class Placed:
    """A view with its motion from the reference, in the views' pixels, and the errors gathered on the way."""

    view: View
    matrix: Array = dataclasses.field(default_factory=lambda: np.eye(3))
    covariance: Array = dataclasses.field(default_factory=lambda: np.zeros((4, 4)))
    feigned: Array = dataclasses.field(default_factory=lambda: np.zeros(4))
    least_scatter: float = math.inf


class Tracker:
    """Follows a stack outwards from its reference.

    Errors add up with each change of anchor, and not with each frame, so long stacks do not drift.
    """

    def __init__(self, reference: View, always: bool) -> None:
        self.reference = self.anchor = self.last = Placed(reference)
        self.moves = always
        self.centre = centre_of(reference.planes[0, 0])

    def turn_back(self) -> None:
        """Go on from the reference, with the frames on its other side."""
        self.anchor = self.last = self.reference

    def follow(self, view: View) -> Array | None:
        """Return the matrix from the reference's view to this one, or None if it has not moved."""
        self.last = self._place(view)
        values = parameters(self.last.matrix, self.centre) - IDENTITY
        if self._travel(self.last.matrix) < (NEGLIGIBLE if self.moves else STILL):
            return None
        if not self.moves:
            doubt = self.last.covariance + np.outer(self.last.feigned, self.last.feigned)
            self.moves = values @ np.linalg.solve(doubt, values) > EVIDENCE**2
        return self.last.matrix if self.moves else None

    def _place(self, view: View) -> Placed:
        for anchor in {id(known): known for known in (self.anchor, self.last, self.reference)}.values():
            motion = self._measure(anchor.view, view, self.last.matrix @ np.linalg.inv(anchor.matrix))
            if motion is None or not plausible(motion.matrix @ anchor.matrix):
                continue
            shared = (SCATTER_SHARE * motion.scatter) ** 2 * np.linalg.inv(motion.spread + 1e-6 * np.eye(4))
            covariance = anchor.covariance + motion.covariance + shared
            placed = Placed(view, motion.matrix @ anchor.matrix, covariance, anchor.feigned + motion.feigned)
            anchor.least_scatter = min(anchor.least_scatter, motion.scatter)
            worn = motion.scatter > min(ANCHOR_WEAR * max(anchor.least_scatter, 0.015), 0.1)
            self.anchor = placed if worn else anchor
            return placed
        if other_scene(self.anchor.view, view, self.last.matrix @ np.linalg.inv(self.anchor.matrix)):
            raise ValueError(
                f"{view.name} cannot be aligned with {self.anchor.view.name}: it shows another scene, or has "
                "moved too far; leave it out, or pass align=False (--no-align) to fuse the frames as they are"
            )
        # A frame that shows too little to be placed is most likely where its neighbour was.
        return dataclasses.replace(self.last, view=view, least_scatter=math.inf)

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
        if worse.scatter < 1.5 * better.scatter and 2 * self._travel(worse.matrix) < self._travel(
            better.matrix
        ):
            return worse
        return better

    def _travel(self, matrix: Array) -> float:
        """Return how far a matrix moves the frame's corners at most, in the frame's pixels."""
        a, b, c, d = parameters(matrix, self.centre) - IDENTITY
        return self.reference.view.factor * (math.hypot(a, b) * math.hypot(*self.centre) + math.hypot(c, d))
