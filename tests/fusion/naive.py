"""Slow, obvious float64 twins of the classical methods and their kernels, for grey frames within 0..1."""

import numpy as np
from scipy import ndimage

BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16


def correlate(plane, down, along):
    plane = ndimage.correlate1d(np.float64(plane), down, axis=0, mode="nearest")
    return ndimage.correlate1d(plane, along, axis=1, mode="nearest")


def drop_specks(mask, area, first=True):
    for value in first, not first:
        labels, _ = ndimage.label(mask == value, np.ones((3, 3)))
        mask = mask ^ ((labels > 0) & (np.bincount(labels.ravel())[labels] < area))
    return mask


def expand(coarse, shape):
    spread = np.zeros(2 * np.array(coarse.shape) + 4)
    spread[::2, ::2] = np.pad(coarse, 1, "edge")
    return correlate(spread, 2 * BINOMIAL, 2 * BINOMIAL)[2:, 2:][: shape[0], : shape[1]]


def lp(frames, levels=4):
    if not levels:
        return np.mean(frames, axis=0)
    coarse = [correlate(frame, BINOMIAL, BINOMIAL)[::2, ::2] for frame in frames]
    bands = np.array([frame - expand(low, frame.shape) for frame, low in zip(frames, coarse, strict=True)])
    return np.choose(abs(bands).argmax(axis=0), bands) + expand(lp(coarse, levels - 1), frames[0].shape)


def guided(plane, guide, radius, eps):
    def mean(values):
        return ndimage.uniform_filter(np.float64(values), 2 * radius + 1)

    slope = (mean(guide * plane) - mean(guide) * mean(plane)) / (mean(guide**2) - mean(guide) ** 2 + eps)
    return mean(slope) * guide + mean(mean(plane) - slope * mean(guide))


def gff(frames):
    saliency = [
        ndimage.gaussian_filter(abs(ndimage.laplace(frame)), 5, radius=5, mode="nearest") for frame in frames
    ]
    winner = np.argmax(saliency, axis=0)
    bases = ndimage.uniform_filter(frames, (1, 31, 31))
    image = 0
    for layers, radius, eps in (bases, 45, 0.3), (frames - bases, 7, 1e-6):
        weights = [guided(winner == n, frame, radius, eps).clip(0, 1) for n, frame in enumerate(frames)]
        image += np.average(layers, axis=0, weights=weights)
    return image


def gfdf(frames):
    a, b = frames
    first, second = (guided(abs(x - ndimage.uniform_filter(x, 7, mode="nearest")), x, 5, 0.3) for x in frames)
    decision = drop_specks(second > first, 0.01 * a.size)
    weight = guided(decision, np.where(decision, b, a), 5, 0.3).clip(0, 1)
    return a + weight * (b - a)


def spatial_frequency(frames, block=8, threshold=1 / 255):
    def frequency(square):
        return np.sqrt(sum(np.sum(np.diff(square, axis=axis) ** 2) for axis in (0, 1)) / square.size)

    a, b = frames
    votes = np.zeros(-(-np.array(a.shape) // block))
    for row, column in np.ndindex(votes.shape):
        square = np.s_[row * block : (row + 1) * block, column * block : (column + 1) * block]
        lead = frequency(b[square]) - frequency(a[square])
        votes[row, column] = np.sign(lead) if abs(lead) > threshold else 0
    weight = (1 + np.sign(correlate(votes, np.ones(3), np.ones(3)))) / 2
    return a + np.kron(weight, np.ones((block, block)))[: a.shape[0], : a.shape[1]] * (b - a)


def quadtree_blocks(scores):
    """Split the padded square recursively, and return each pixel's best frame, or -1 for a tie."""
    side = max(2, 2 ** int(np.ceil(np.log2(max(scores.shape[1:])))))
    top, left = ((side - size + 1) // 2 for size in scores.shape[1:])
    inside = np.s_[..., top : top + scores.shape[1], left : left + scores.shape[2]]
    square = np.zeros((len(scores), side, side))
    square[inside] = scores

    def choose(block):
        sums, half = block.sum(axis=(1, 2)), block.shape[1] // 2
        if half > 1 and 0 < np.ptp(sums) < 0.98 * np.ptp(block, axis=0).sum():
            return np.block(
                [[choose(part) for part in np.split(rows, 2, 2)] for rows in np.split(block, 2, 1)]
            )
        return np.full(block.shape[1:], sums.argmax() if np.ptp(sums) else -1)

    return choose(square)[inside]


def sift_match(cells, spacing, image, y, x, radius):
    def descriptor(image, y, x):
        values = cells[image, y::spacing, x::spacing][:4, :4].ravel().astype(float)
        if np.linalg.norm(values) > 1:
            values = np.minimum(values / np.linalg.norm(values), 0.2)
            values /= np.linalg.norm(values)
        return values

    height, width = np.array(cells.shape[1:3]) - 3 * spacing
    near = [(v, u) for v, u in np.ndindex(height, width) if max(abs(v - y), abs(u - x)) <= radius]
    v, u = min(near, key=lambda at: np.linalg.norm(descriptor(1 - image, *at) - descriptor(image, y, x)))
    return v * width + u
