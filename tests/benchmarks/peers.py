"""Fusion of a pair of 8- or 16-bit or 0..1 float images, built from OpenCV calls, as a careful user would.

All work is in float32 and in OpenCV's own loops.
"""

import cv2
import numpy as np

DEPTHS = {"uint8": cv2.CV_8U, "uint16": cv2.CV_16U, "float32": cv2.CV_32F}


def grey(image):
    plane = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image
    if image.dtype.kind == "f":
        return plane
    return np.multiply(plane, np.float32(1 / np.iinfo(image.dtype).max), dtype=np.float32)


def box(plane, size):
    return cv2.boxFilter(plane, cv2.CV_32F, (size, size), borderType=cv2.BORDER_REFLECT)


def guided(plane, guide, radius, eps):
    return cv2.ximgproc.guidedFilter(guide, plane, radius, eps)


def gff(a, b):
    greys = grey(a), grey(b)
    first, second = (cv2.GaussianBlur(np.abs(cv2.Laplacian(g, -1)), (11, 11), 5) for g in greys)
    wins = (first >= second).astype(np.float32)
    maps = wins, 1 - wins
    bases = box(a, 31), box(b, 31)
    details = [cv2.subtract(x, base, dtype=cv2.CV_32F) for x, base in zip((a, b), bases, strict=True)]
    layers = []
    for images, radius, eps in (bases, 45, 0.3), (details, 7, 1e-6):
        weights = (guided(*pair, radius, eps).clip(0, 1) for pair in zip(maps, greys, strict=True))
        layers.append(cv2.blendLinear(*images, *weights))
    return cv2.add(*layers, dtype=DEPTHS[a.dtype.name])


def without_specks(mask, area):
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask, connectivity=8)
    keep = (stats[:, cv2.CC_STAT_AREA] >= area).view(np.uint8)
    keep[0] = 0
    return keep.take(labels)


def gfdf(a, b):
    greys = grey(a), grey(b)
    first, second = (guided(cv2.absdiff(g, box(g, 7)), g, 5, 0.3) for g in greys)
    area = 0.01 * first.size
    mask = 1 - without_specks(1 - without_specks((first >= second).view(np.uint8), area), area)
    draft = cv2.copyTo(greys[0], mask, greys[1].copy())
    weight = guided(mask.astype(np.float32), draft, 5, 0.3).clip(0, 1)
    if a.dtype == np.uint16:  # blendLinear takes no such type.
        mixed = cv2.blendLinear(np.float32(a), np.float32(b), weight, 1 - weight)
        return np.rint(mixed, out=mixed).astype(a.dtype)
    return cv2.blendLinear(a, b, weight, 1 - weight)


def lp(a, b, levels=4):
    lows, bands = [a.astype(np.float32), b.astype(np.float32)], []
    for _ in range(levels):
        coarse = [cv2.pyrDown(low) for low in lows]
        for low, small in zip(lows, coarse, strict=True):
            low -= cv2.pyrUp(small, dstsize=low.shape[1::-1])
        first, second = (np.abs(grey(low)) for low in lows)
        bands.append(cv2.copyTo(lows[1], (second > first).view(np.uint8), lows[0]))
        lows = coarse
    image = cv2.addWeighted(lows[0], 0.5, lows[1], 0.5, 0)
    for band in reversed(bands):
        depth = DEPTHS[a.dtype.name] if band is bands[0] else cv2.CV_32F
        image = cv2.add(cv2.pyrUp(image, dstsize=band.shape[1::-1]), band, dtype=depth)
    return image
