"""Hot pixels and dust, which stay put on the sensor while the scene moves.

A mark that stands alone on calm ground is a defect if two frames agree far better there as they are than
with the scene's motion between them.
"""

import numpy as np

from mfif.alignment._geometry import Motion, Size, bilinear
from mfif.alignment._view import LINEAR, View
from mfif.core.report import Defects, Shadow
from mfif.kernels.alignment.tiles import smooth
from mfif.kernels.runtime.arrays import Array

LEAST_SHIFT = 1.0
"""How far the scene must have moved at a mark, in pixels. Less leaves no trail, and tells nothing."""
STAYS = 0.2
"""A defect leaves this share, or less, of the difference that the scene's motion would leave."""
NOISE_MARGIN = 8
"""A mark must stand out by this many median deviations of its frame, which noise never does."""
FAINTEST = 0.02
"""It must also stand out by this share of the brightness, or it would not be seen."""
OPAQUE = 0.4
"""Where dust lets less than this share through, dividing it out would mostly amplify noise."""
MOST_HOT, MOST_DUST = 20_000, 200
"""How many of the strongest marks are examined."""
RING = np.array([(-1, -1), (-1, 0), (-1, 1), (0, -1), (1, 1), (1, 0), (1, -1), (0, 1)])
"""Eight directions, of which the last four are opposite the first."""
HOT_REACH, DUST_REACH = 2, 3
"""The distance to the ground around a mark: in the frame's pixels, and in those of a pyramid's level."""


def find_defects(
    frames: list[Array], views: list[View], motion: Motion, known: Defects | None
) -> Defects | None:
    """Add to the `known` defects those of (H, W, C) `frames`. `motion` leads from the first to the last."""
    hot, dust = known or (np.empty((0, 2), np.intp), ())
    new_hot = _hot_pixels(frames[0], frames[-1], motion)
    width = frames[0].shape[1]
    every = np.array(sorted({*(hot @ [width, 1]).tolist(), *(new_hot @ [width, 1]).tolist()}), np.intp)
    every_dust = _dust(frames, views[0], views[-1], motion, list(dust))
    if len(every) == len(hot) and len(every_dust) == len(dust):
        return known
    return Defects(np.column_stack(np.divmod(every, width)), tuple(every_dust))


def repaired(image: Array, defects: Defects, corner: Size = (0, 0)) -> Array:
    """Return a copy of an image, or of the part that starts at `corner`, with its defects smoothed over."""
    out, size = image.copy(), image.shape[:2]
    for top, left, transmission in defects.dust:
        start = np.subtract((top, left), corner)
        first, last = np.maximum(start, 0), np.minimum(start + transmission.shape, size)
        if (first < last).all():
            part = out[first[0] : last[0], first[1] : last[1]]
            share = transmission[tuple(map(slice, first - start, last - start))][..., None]
            values = np.where(share < OPAQUE, _ground(part), part / np.maximum(share, OPAQUE))
            part[:] = values if out.dtype.kind == "f" else np.rint(values).clip(0, np.iinfo(out.dtype).max)
    places = defects.hot - corner
    places = places[((places >= 0) & (places < size)).all(axis=1)]
    ring = np.sort(_around(out, places, HOT_REACH * RING), axis=1)
    out[tuple(places.T)] = ring[:, len(RING) // 2]
    return out


def hidden_pixels(defects: Defects, motion: Motion, size: Size, corner: Size) -> tuple[Array, Array]:
    """Return the rows and columns of a corrected frame that it could not see, and the reference could."""
    opaque = (np.argwhere(shadow.transmission < OPAQUE) + shadow[:2] for shadow in defects.dust)
    y, x = np.concatenate([defects.hot, *opaque]).T.astype(float)
    back = motion.inverse()(x, y)
    back += np.column_stack([x, y]) - motion(*back.T) if motion.flow is not None else 0
    back = back[np.hypot(back[:, 0] - x, back[:, 1] - y) > HOT_REACH]
    places = np.rint(back[:, ::-1]).astype(np.intp) - corner
    rows, columns = places[((places >= 0) & (places < size)).all(axis=1)].T
    return rows, columns


def _around(image: Array, places: Array, offsets: Array) -> Array:
    """Return the (K, len(offsets), ...) values near (K, 2) rows and columns."""
    rows, columns = (
        (places[:, None, axis] + offsets[:, axis]).clip(0, image.shape[axis] - 1) for axis in (0, 1)
    )
    return image[rows, columns]


def _square(reach: int) -> Array:
    return np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T


def _stays(first: Array, last: Array, places: Array, shifts: Array, reach: int) -> Array:
    """Tell which marks of two (h, w, C) images stay put, though the scene moves by the (x, y) `shifts`."""
    square = _square(reach)
    y, x = (places[:, None] + square).transpose(2, 0, 1)
    patches = _around(first, places, square), _around(last, places, square)
    moved = (
        bilinear(last, x + shifts[:, :1], y + shifts[:, 1:]),
        bilinear(first, x - shifts[:, :1], y - shifts[:, 1:]),
    )
    a, b, later, earlier = (each - each.mean(axis=1, keepdims=True) for each in (*patches, *moved))
    still, *moving = ((difference**2).sum(axis=(1, 2)) for difference in (a - b, a - later, b - earlier))
    return still < STAYS * np.minimum(np.minimum(*moving), (b**2).sum(axis=(1, 2)))


def _shifts(motion: Motion, places: Array) -> Array:
    return motion(*places.T[::-1].astype(float)) - places[:, ::-1]


def _hot_pixels(first: Array, last: Array, motion: Motion) -> Array:
    rows = last[:: max(len(last) // 32, 1)].astype(np.float32)
    steps = np.abs(rows[:, HOT_REACH:] - rows[:, :-HOT_REACH])[:, ::5]
    least = max(NOISE_MARGIN * _median(steps), 2 * FAINTEST * float(np.ptp(rows[:, ::5])))
    places, channels = _specks(last, least)
    # The mark must be clear of all of its ring, by more than the ring varies.
    ring = np.take_along_axis(_around(last, places, HOT_REACH * RING), channels[:, None, None], 2)[..., 0]
    centre, low, high = last[(*places.T, channels)].astype(float), ring.min(axis=1), ring.max(axis=1)
    excess = np.maximum(centre - high, low - centre)
    order = np.argsort(-excess)
    places = places[order[(excess > np.maximum(high - low, least))[order]][:MOST_HOT]]
    shifts = _shifts(motion, places)
    places = places[(np.hypot(*shifts.T) > LEAST_SHIFT) & _stays(first, last, places, shifts, HOT_REACH)]
    # Demosaicing spreads a hot pixel to its neighbours.
    near = _square(1)
    ground = np.sort(_around(last, places, HOT_REACH * RING), axis=1)[:, len(RING) // 2, None].astype(float)
    marks = np.minimum(*(abs(_around(image, places, near) - ground) for image in (first, last))).max(axis=2)
    return (places[:, None] + near)[marks > np.maximum(marks.max(axis=1, keepdims=True) / 8, least / 2)]


def _specks(image: Array, least: float) -> tuple[Array, Array]:
    """Return the places and channels of values that lie `least` beyond those on all four sides."""
    found, reach, (height, width, channels) = [], HOT_REACH, image.shape
    flat, right, down = image.reshape(-1), reach * channels, reach * width * channels
    bound = image.dtype.type(min(least, np.iinfo(image.dtype).max) if image.dtype.kind == "u" else least)
    for start in range(down, flat.size - down, 2**17):  # In pieces that stay in the processor's cache
        stop = min(start + 2**17, flat.size - down)
        centre, a, b, c, d = (flat[start + at : stop + at] for at in (0, -right, right, -down, down))
        high, low = (
            np.maximum(np.maximum(a, b), np.maximum(c, d)),
            np.minimum(np.minimum(a, b), np.minimum(c, d)),
        )
        beyond = (np.maximum(centre, high) - high) + (low - np.minimum(centre, low))
        found.append(start + np.flatnonzero(beyond > bound))
    *places, which = np.unravel_index(np.concatenate(found), image.shape)
    inner = (places[1] >= reach) & (places[1] < width - reach) & (places[0] < height - reach)
    return np.column_stack(places)[inner], which[inner]


def _dust(frames: list[Array], first: View, last: View, motion: Motion, found: list[Shadow]) -> list[Shadow]:
    levels = list(zip(first.pyramid(LINEAR), last.pyramid(LINEAR), strict=True))[:3]
    for level, (a, b) in reversed(list(enumerate(levels))):
        unit, places = first.factor * 2**level, _dips(b)
        centres = places * unit + (first.factor - 1) // 2
        shifts = _shifts(motion, centres)
        stay = _stays(a[..., None], b[..., None], places, shifts / unit, DUST_REACH)
        for centre in centres[stay & (np.hypot(*shifts.T) > LEAST_SHIFT)]:
            if len(found) < MOST_DUST and not _is_known(centre, found):
                found += _shadow(frames, centre, (DUST_REACH + 1) * unit)
    return found


def _is_known(centre: Array, shadows: list[Shadow]) -> bool:
    for top, left, transmission in shadows:
        row, column = centre - (top, left)
        if (
            0 <= row < len(transmission)
            and 0 <= column < transmission.shape[1]
            and transmission[row, column] != 1
        ):
            return True
    return False


def _dips(image: Array) -> Array:
    """Return the places that are darker than the ground in every direction, by more than that varies."""
    reach, (height, width) = DUST_REACH, image.shape

    def shifted(down: int, across: int) -> Array:
        return image[reach + down : height - reach + down, reach + across : width - reach + across]

    centre = shifted(0, 0)
    lowest = (
        (centre < shifted(0, 1))
        & (centre <= shifted(0, -1))
        & (centre < shifted(1, 0))
        & (centre <= shifted(-1, 0))
    )
    places = np.argwhere(lowest) + reach
    ring = _around(image, places, reach * RING)
    # Opposite points are averaged, so that the ground may slope.
    depths = (ring[:, :4] + ring[:, 4:]) / 2 - image[tuple(places.T)][:, None]
    noise = _median(abs(shifted(0, reach) + shifted(0, -reach) - 2 * centre)[::3, ::3]) / 2
    least = np.maximum(np.ptp(depths, axis=1), np.maximum(NOISE_MARGIN * noise, FAINTEST * ring.mean(axis=1)))
    return places[(depths.min(axis=1) > least) & (ring.min(axis=1) > image[tuple(places.T)])]


def _shadow(frames: list[Array], centre: Array, reach: int) -> list[Shadow]:
    """Measure what a speck lets through, against the ground around it. Return nothing if that is dark."""
    top, left = np.maximum(centre - reach, 0).tolist()
    window = slice(top, centre[0] + reach + 1), slice(left, centre[1] + reach + 1)
    patch = np.mean([frame[window].mean(axis=2, keepdims=True) for frame in frames], axis=0)
    if (ground := _ground(patch)).min() <= 0:
        return []
    transmission = (patch / ground)[..., 0].astype(np.float32)
    if (1 - transmission > (1 - transmission.min()) / 4).sum() <= (HOT_REACH + 1) ** 2:  # A dead pixel
        return []
    depth = 1 - smooth(transmission)
    rim = np.concatenate([depth[0], depth[-1], depth[:, 0], depth[:, -1]])
    # Outside the shadow, the measurement is only noise and the scene's own shading.
    weight = (depth / (3 * _median(abs(rim)) + 1e-6) - 1).clip(0, 1)
    return [Shadow(top, left, 1 + weight * (np.minimum(transmission, 1) - 1))]


def _ground(patch: Array) -> Array:
    """Return the plane through the rim of an (h, w, C) patch."""
    terms = np.dstack([*np.indices(patch.shape[:2]), np.ones(patch.shape[:2])])
    rim = np.ones(patch.shape[:2], bool)
    rim[1:-1, 1:-1] = False
    return terms @ np.linalg.lstsq(terms[rim], patch[rim].astype(float))[0]


def _median(values: Array) -> float:
    # NumPy's own imports its masked arrays, which takes longer than all else here.
    return float(np.partition(values, values.size // 2, axis=None)[values.size // 2])
