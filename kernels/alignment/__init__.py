"""Measuring the motion between frames, and warping them."""
