"""Mending a fused image from its frames: all at once from a map, or stroke by stroke with undo."""

from mfif.retouching._canvas import Canvas, Stroke
from mfif.retouching._choice import read_choice
from mfif.retouching._frames import CorrectedFrames
from mfif.retouching._retouch import retouch

__all__ = ["Canvas", "CorrectedFrames", "Stroke", "read_choice", "retouch"]
