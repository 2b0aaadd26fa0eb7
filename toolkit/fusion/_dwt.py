"""Fusion in the discrete wavelet transform."""

from collections.abc import Iterator

import numpy as np
import pywt

from mfif.core.frames import Frame
from mfif.fusion._bands import check_levels, fuse_wavelets
from mfif.fusion._registry import Fused, Method, Reach, Request
from mfif.kernels.runtime.arrays import Array


def dwt(frames: Iterator[Frame], request: Request, *, wavelet: str = "db1", levels: int = 4) -> Fused:
    """Keep the locally largest coefficients of `levels` levels of a PyWavelets `wavelet`.

    H. Li, B. S. Manjunath and S. K. Mitra, "Multisensor image fusion using the wavelet transform", Graphical
    Models and Image Processing 57(3), 1995.
    """
    levels, taps = check_levels(levels), _taps(wavelet)

    def analyse(low: Array) -> list[Array]:
        details = []
        for _ in range(levels):  # wavedec2 would warn about small images.
            low, bands = pywt.dwt2(low, wavelet)
            details.append(np.stack(bands, axis=1))
        return [low, *reversed(details)]

    def synthesise(bands: list[Array]) -> Array:
        return pywt.waverec2([bands[0], *(tuple(level.swapaxes(0, 1)) for level in bands[1:])], wavelet)

    return fuse_wavelets(frames, request, analyse, synthesise, (taps - 2) // 4)


def reach(*, wavelet: str = "db1", levels: int = 4) -> Reach:
    """The filters' length, and a few coefficients for the windows, at the coarsest level."""
    return Reach((_taps(wavelet) + 4) << check_levels(levels), 1 << levels, levels=False)


def _taps(wavelet: str) -> int:
    if wavelet not in pywt.wavelist(kind="discrete"):
        raise ValueError(
            f"wavelet is {wavelet!r}; pass a name from pywt.wavelist(kind='discrete'), such as 'db2'"
        )
    return pywt.Wavelet(wavelet).dec_len


METHOD = Method(dwt, reach)
