"""ICC profiles, made by Little CMS, for colour spaces that a file only names.

A profile is the one description of colour that JPEG, PNG and TIFF all hold.
"""

import dataclasses
import functools
import struct
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mfif.io._metadata import Metadata

_D65, _D50 = (0.3127, 0.3290), (0.3457, 0.3585)
SRGB_CHROMATICITIES = (*_D65, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060)
"""x and y of white, red, green and blue."""
_PROPHOTO = (*_D50, 0.7347, 0.2653, 0.1596, 0.8404, 0.0366, 0.0001)
_P3 = (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)

# The code points of ITU-T H.273, by which video, HEIC and PNG name a colour space.
_PRIMARIES = {
    5: ("BT.601 PAL", (*_D65, 0.640, 0.330, 0.290, 0.600, 0.150, 0.060)),
    6: ("BT.601 NTSC", (*_D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070)),
    9: ("BT.2020", (*_D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046)),
    11: ("DCI-P3", (0.314, 0.351, *_P3)),
    12: ("Display P3", (*_D65, *_P3)),
}
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}
_PQ, _HLG = 16, 18
_HDR = (_PQ, _HLG)

_DIFFUSE_WHITE = 203  # cd/m² in HDR, by ITU-R BT.2408
_KNEE = 0.5  # of diffuse white. A profile has no values above white, so brighter tones are compressed.
_CURVE_POINTS = 1024
_DATE = struct.pack(">6H", 2000, 1, 1, 0, 0, 0)  # Little CMS stamps the time, so no two runs would agree.


@functools.cache
def named_profile(name: str) -> bytes:
    """Return the profile of ``srgb``, ``adobe-rgb``, ``display-p3`` or ``prophoto``."""
    from imagecodecs import cms_profile

    if name == "display-p3":
        return make_profile(*_PRIMARIES[12])
    if name == "prophoto":
        return make_profile("ProPhoto RGB", _PROPHOTO, gamma=1.8)
    return _dated(cms_profile(name.replace("-", "")))


@functools.cache
def coded_profile(primaries: int, transfer: int, full_range: bool = True, grey: bool = False) -> bytes | None:
    """Return the profile for H.273 code points, or None where viewers show the values as sRGB."""
    if primaries not in _PRIMARIES and transfer not in (*_GAMMAS, *_HDR) and full_range:
        return None
    name, chromaticities = _PRIMARIES.get(primaries, ("BT.709", SRGB_CHROMATICITIES))
    signal = np.linspace(0, 1, _CURVE_POINTS)
    if not full_range:
        signal = ((signal * 255 - 16) / 219).clip(0, 1)
    name += {_PQ: " PQ", _HLG: " HLG"}.get(transfer, "")
    return make_profile(name, chromaticities, curve=_light(signal, transfer), grey=grey)


def in_coded_space(metadata: Metadata, primaries: int, transfer: int, grey: bool) -> Metadata:
    """Return `metadata` with the colour space of H.273 code points. A PNG can then keep the whole of HDR."""
    chunks = {"cICP": bytes([primaries, transfer, 0, 1])} if transfer in _HDR and not grey else {}
    return dataclasses.replace(
        metadata, icc=coded_profile(primaries, transfer, True, grey), png_colour=chunks
    )


def make_profile(
    name: str,
    chromaticities: Sequence[float],
    *,
    gamma: float | None = None,
    curve: NDArray[np.float64] | None = None,
    grey: bool = False,
) -> bytes:
    """Return a profile whose tones follow a power, a table of light from 0 to 1, or else sRGB's curve."""
    from imagecodecs import cms_profile

    if curve is None and gamma is None:
        curve = _srgb_light(np.linspace(0, 1, _CURVE_POINTS))
    profile = cms_profile(
        "gray" if grey else "rgb",
        whitepoint=chromaticities[:2],
        primaries=None if grey else chromaticities[2:],
        transferfunction=None if curve is None else np.rint(curve * 65535).astype(np.uint16),
        gamma=gamma,
    )
    # Editors list profiles by name, and imagecodecs has no argument for it.
    unnamed = "RGB built-in".encode("utf-16-be")
    return _dated(profile.replace(unnamed, f"{name:12.12}".encode("utf-16-be")))


def _dated(profile: bytes) -> bytes:
    return profile[:24] + _DATE + profile[36:]


def _light(signal: NDArray[np.float64], transfer: int) -> NDArray[np.float64]:
    if transfer in _GAMMAS:
        return signal ** _GAMMAS[transfer]
    if transfer not in _HDR:  # Computers show BT.709's curve as they do sRGB's.
        return _srgb_light(signal)
    light = (_pq_luminance(signal) if transfer == _PQ else _hlg_luminance(signal)) / _DIFFUSE_WHITE
    return np.where(light < _KNEE, light, 1 - (1 - _KNEE) * np.exp((_KNEE - light) / (1 - _KNEE)))


def _srgb_light(signal: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _pq_luminance(signal: NDArray[np.float64]) -> NDArray[np.float64]:
    """ITU-R BT.2100's perceptual quantizer, in cd/m²."""
    root = signal ** (1 / 78.84375)
    return 10000 * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)


def _hlg_luminance(signal: NDArray[np.float64]) -> NDArray[np.float64]:
    """ITU-R BT.2100's hybrid log-gamma, for greys on a display of 1,000 cd/m²."""
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return 1000 * np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2
