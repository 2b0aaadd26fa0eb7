"""What was measured on each frame, and what was done to it."""

import dataclasses
from collections.abc import Mapping


@dataclasses.dataclass(frozen=True)
class FrameRecord:
    """One frame's entry in `mfif.Fusion.report`."""

    number: int
    """Its position in the stack, from 0."""
    name: str
    """Its file, if it came from one."""
    measured: Mapping[str, float] = dataclasses.field(default_factory=dict)
    """What alignment found, by name."""
    done: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """Each correction that was made, with its reason. Empty for a frame that was used as it came."""
    share: float | None = None
    """The fraction of the result's pixels to which it gave the most."""
