"""Every metric that mixes SSIM maps, from one set of local moments."""

from mfif.kernels.runtime.arrays import Array
from mfif.kernels.runtime.jit import formula, kernel


@formula
def _ssim(mean_x: float, mean_y: float, variances: float, covariance: float, c1: float, c2: float) -> float:
    above = (2 * mean_x * mean_y + c1) * (2 * covariance + c2)
    return above / ((mean_x * mean_x + mean_y * mean_y + c1) * (variances + c2))


@kernel
def similarity_sums(moments: Array, c1: float, c2: float) -> tuple[float, ...]:
    """Return sums over the windows: their count, then the local scores in the order of the last line."""
    m = moments.reshape(9, -1)
    plain = piella = weighted = weights = cvejic = clipped = yang = 0.0
    for i in range(m.shape[1]):
        a, b, f, aa, bb, ff = m[0, i], m[1, i], m[2, i], m[3, i], m[4, i], m[5, i]
        ab, af, bf = m[6, i], m[7, i], m[8, i]
        with_a, with_b = _ssim(a, f, aa + ff, af, c1, c2), _ssim(b, f, bb + ff, bf, c1, c2)
        plain += with_a + with_b

        share = aa / (aa + bb) if aa + bb > 0 else 0.5
        mixed = share * with_a + (1 - share) * with_b
        weight = max(aa, bb) if aa + bb > 0 else 0.5
        piella += mixed
        weighted += weight * mixed
        weights += weight
        yang += mixed if _ssim(a, b, aa + bb, ab, c1, c2) >= 0.75 else max(with_a, with_b)

        # With one flat source the share must be exactly 1, which a fast division does not promise.
        share = 0.5 if af == bf else 1.0 if bf == 0 else af / (af + bf)
        bounded = min(max(share, 0.0), 1.0)
        mixed = bounded * with_a + (1 - bounded) * with_b
        clipped += mixed
        cvejic += mixed if share == bounded else bounded
    return float(m.shape[1]), plain, piella, weighted, weights, cvejic, clipped, yang
