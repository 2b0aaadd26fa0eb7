"""Correction of shift, rotation, focus breathing and flicker between the frames of a stack."""

from mfif.alignment._area import common_area
from mfif.alignment._stream import aligned

__all__ = ["aligned", "common_area"]
