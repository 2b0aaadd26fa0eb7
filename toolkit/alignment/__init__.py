"""Correction of shift, rotation, focus breathing and flicker between the frames of a stack."""

from mfif.alignment._align import Alignment, align
from mfif.alignment._area import common_area
from mfif.alignment._stream import aligned

__all__ = ["Alignment", "align", "aligned", "common_area"]
