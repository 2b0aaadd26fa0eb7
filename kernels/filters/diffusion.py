"""Perona-Malik diffusion, by explicit steps between four neighbours."""

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import float32, lean_kernel
from mfif.kernels.runtime.threads import parallel
from mfif.kernels.simd.exponential import LOG2_E, ROUGH, exp2
from mfif.kernels.simd.rows import cache_aligned, contrast, read_rows, row_pitch, written_rows
from mfif.kernels.simd.vectors import LANES, load, store


def diffuse(image: Array, guide: Array, sigma: float, iterations: int, rate: float, rational: bool) -> Array:
    """Return an (H, W, C) image diffused along with its guide, with `sigma` in the guide's units."""
    height, width, channels = image.shape
    planes = channels if guide is image else channels + guide.shape[2]
    # A row of zeros above and below, and a column after each row, are neighbours that conduct nothing.
    old, new = cache_aligned((2, height + 2, planes, row_pitch(width + 1)))
    stride, pitch = old[0].size, old.shape[2]
    read_rows(image, old, stride, stride, pitch)
    if guide is not image:
        read_rows(guide, old, stride + channels * pitch, stride, pitch)
    settings = (
        width,
        guide.shape[2],
        float32(min(max(sigma, 1e-15), 1e30) ** -2),
        float32(rate),
        rational,
    )

    def band(old: Array, new: Array, start: int, stop: int) -> None:
        _step(old, new, *settings, cache_aligned((3, old.shape[2] + LANES)), start, stop)

    for _ in range(iterations):
        parallel(band, height, old, new, cost=stride)
        old, new = new, old
    return written_rows(image, old[1:], stride, pitch)


@lean_kernel
def _step(
    old: Array,
    new: Array,
    width: int,
    guides: int,
    scale: float,
    rate: float,
    rational: bool,
    links: Array,
    start: int,
    stop: int,
) -> None:
    """Advance rows by one step. `links` takes the conductances to the right, and those below two rows."""
    _, planes, pitch = old.shape
    stride, step = planes * pitch, links.shape[1]
    for y in range(max(start, 1), stop + 1):
        right, below, above = LANES, (1 + y % 2) * step, (2 - y % 2) * step
        at = y * stride + (planes - guides) * pitch
        for to, offset in (right, 1), (below, stride):
            for x in range(0, width, LANES):
                steepness = contrast(old, at + x + offset, at + x, pitch, guides, True) * scale
                link = 1 / (1 + steepness) if rational else exp2(steepness * -LOG2_E, ROUGH)
                store(links, to + x, link * rate, LANES)
        links[0, right + width - 1] = 0
        if y == len(old) - 2:
            links[1 + y % 2] = 0
        for at in range(y * stride, (y + (y > start)) * stride, pitch):
            for x in range(0, width, LANES):
                value = load(old, at + x, LANES)
                flow = load(links, right + x, LANES) * (load(old, at + x + 1, LANES) - value)
                flow += load(links, right + x - 1, LANES) * (load(old, at + x - 1, LANES) - value)
                flow += load(links, below + x, LANES) * (load(old, at + x + stride, LANES) - value)
                flow += load(links, above + x, LANES) * (load(old, at + x - stride, LANES) - value)
                store(new, at + x, value + flow, width - x)
