"""Correction of motion, flicker, sensor defects and spoiled parts in the frames of a stack.

Motion and light are estimated (`_motion`, `_light`), each estimate is verified by its result (`_verify`), and
what passes is applied (`_apply`). `_survey` leads the frames of a stack through the first two steps.
"""

from mfif.alignment._align import Alignment, align
from mfif.alignment._apply import corrected_frame
from mfif.alignment._area import common_area
from mfif.alignment._scene import same_scene
from mfif.alignment._stream import aligned
from mfif.alignment._survey import Policy
from mfif.alignment._view import reduction
from mfif.alignment._windows import corrected_window, records_from_reduced, reduced_block

__all__ = [
    "Alignment",
    "Policy",
    "align",
    "aligned",
    "common_area",
    "corrected_frame",
    "corrected_window",
    "records_from_reduced",
    "reduced_block",
    "reduction",
    "same_scene",
]
