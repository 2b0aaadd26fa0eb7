"""How much of their peak fluorescent spots keep: ``python -m tests.benchmarks.spots``."""

import click
import numpy as np
from scipy import ndimage

import mfif

OFFSET, READ_NOISE = 100, 2.5  # of the camera, in counts
PLANES, SIDE, SPOTS = 15, 192, 80


def simulate(seed, confocal):
    """Return a (Z, Y, X) stack of point sources over a cell's faint glow, and the row and column of each.

    A spot is a Gaussian beam, which widens with defocus and keeps its light. A pinhole also dims it.
    """
    rng = np.random.default_rng(seed)
    waist, depth_of_field = rng.uniform(1.0, 1.8), rng.uniform(0.8, 1.8)  # in pixels and in planes
    places = rng.uniform((1, 6, 6), (PLANES - 2, SIDE - 6, SIDE - 6), (SPOTS, 3))
    peaks = np.exp(rng.uniform(np.log(60), np.log(1500), SPOTS))
    glow = ndimage.gaussian_filter(rng.normal(size=(SIDE, SIDE)), 18)
    light = np.tile((glow - glow.min()) / np.ptp(glow) * (8 if confocal else 50), (PLANES, 1, 1))
    axis = np.arange(SIDE)
    for (z, y, x), peak in zip(places, peaks, strict=True):
        for plane in range(PLANES):
            spread = 1 + ((plane - z) / depth_of_field) ** 2
            rows, columns = (np.exp(-((axis - at) ** 2) / (2 * waist**2 * spread)) for at in (y, x))
            light[plane] += peak / spread ** (2.5 if confocal else 1) * np.outer(rows, columns)
    counts = rng.poisson(light) + rng.normal(OFFSET, READ_NOISE, light.shape)
    return counts.round().astype(np.uint16), tuple(places[:, 1:].round().astype(int).T)


@click.command(help=__doc__)
@click.option("--seeds", default=5)
def main(seeds):
    for confocal in (False, True):
        stacks = [simulate(seed, confocal) for seed in range(seeds)]
        for name, options in (("default", {}), ("--no-blend", {"blend": False})):
            kept = np.concatenate(
                [
                    (mfif.fuse(stack, align=False, **options)[at] - float(OFFSET))
                    / (stack.max(axis=0)[at] - OFFSET)
                    for stack, at in stacks
                ]
            )
            kind = "confocal" if confocal else "wide-field"
            click.echo(f"{kind}, {name}: {kept.mean():.1%}; {(kept < 0.5).sum()} of {kept.size} under half")


if __name__ == "__main__":
    main()
