"""Each frame's exposure, measured against a recent frame and verified before it is used."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mfif.alignment._geometry import grown
from mfif.alignment._light import Thumbnail, estimate_tone, light_change, overlap, unclipped
from mfif.alignment._verify import CLEAR, CLEAR_LIGHT, FURTHER, LEAST_LIGHT, light_ratio

WORN = 0.006
"""An anchor is replaced when frames scatter by this share of the brightness around it."""
FEWEST_SAMPLES = 25


class Exposure(NamedTuple):
    """A frame's thumbnail with the tone that it is given, and why."""

    thumbnail: Thumbnail
    change: float = 0
    """The share by which its light differs from the reference's."""
    ratio: float | None = None
    """See `light_ratio`, if a gain was tried."""
    verified: bool = False
    anchors: bool = False
    """Whether it should become the anchor."""


class Photometer:
    """Follows a stack's exposure from anchor to anchor, since only frames focused alike compare well."""

    def __init__(self, reference: Thumbnail, always: bool) -> None:
        self.reference = self.anchor = reference
        self.flickers = always

    def turn_back(self) -> None:
        """Go on from the reference, with the frames on its other side."""
        self.anchor = self.reference

    def match(self, thumbnail: Thumbnail, allowed: Callable[[], bool]) -> Exposure:
        """Find a frame's tone. `allowed` says whether a first flicker may be believed."""
        where = overlap(self.reference, thumbnail)
        if (where & self.anchor.seen).sum() < FEWEST_SAMPLES:
            return Exposure(thumbnail._replace(tone=self.anchor.tone))
        change = light_change(self.reference.raw[..., where], thumbnail.raw[..., where])
        if change < LEAST_LIGHT and not self.flickers:  # The usual case needs no fit.
            return Exposure(thumbnail, change, anchors=True)
        kept, where = thumbnail._replace(tone=self.anchor.tone), where & self.anchor.seen
        known, before = self.anchor.values[..., where], kept.values[..., where]
        if light_change(known, before) < LEAST_LIGHT / (5 if self.flickers else 2):
            return Exposure(kept, change)
        step, scatter = estimate_tone(self.anchor, kept, where)
        matched = kept._replace(tone=step if kept.tone is None else kept.tone.then(step))
        # No gain explains what is burnt out, nor the light that blur spreads from there.
        burnt = np.zeros_like(where)
        burnt[where] = ~(unclipped(self.anchor, where) & unclipped(kept, where)).all(axis=0)
        sound = ~grown(burnt, 2)[where]
        enough = sound.sum() >= FEWEST_SAMPLES
        sound |= not enough
        target, given = known[..., sound], before[..., sound]
        ratio = light_ratio(target, given, matched.values[..., where][..., sound])
        verified = ratio < FURTHER
        if verified and not self.flickers:
            # With an offset, a gain can also restore the contrast that blur has cost. So try it alone too.
            gain = abs(target).sum(axis=2, keepdims=True) / (abs(given).sum(axis=2, keepdims=True) + 1e-300)
            ratio = max(ratio, light_ratio(target, given, gain * given) * CLEAR_LIGHT / CLEAR)
            doubtful = not enough or change < 2 * LEAST_LIGHT
            verified = ratio < (CLEAR_LIGHT**2 if doubtful else CLEAR_LIGHT) and allowed()
        # A frame far off in exposure is clipped or noisy, and makes a poor anchor.
        usable = abs(np.log(step.gain)).max() < 0.3
        return Exposure(
            matched if verified else kept, change, ratio, verified, usable and not 0 < scatter < WORN
        )

    def accept(self, exposure: Exposure) -> None:
        """Build on a frame that has proved sound."""
        self.flickers |= exposure.verified
        if exposure.anchors:
            self.anchor = exposure.thumbnail
