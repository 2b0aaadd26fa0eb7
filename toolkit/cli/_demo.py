"""`mfif demo`."""

from pathlib import Path

import click
import numpy as np

import mfif
from mfif.cli import _options as options
from mfif.io import atomic_write, check_output
from mfif.kernels.runtime.arrays import Array


def sample_pair() -> tuple[Array, Array, Array]:
    """Return a stone horse before a portrait: focused on the horse, on the portrait, and on both."""
    import skimage.data
    from scipy import ndimage

    back = skimage.data.astronaut() / 255
    opacity = np.pad(~skimage.data.horse(), ((184, 0), (100, 12)))[..., None].astype(float)
    front = skimage.data.gravel()[..., None] / 255 * (1.0, 0.8, 0.5) * opacity

    def scene(front_blur: float, back_blur: float) -> Array:
        """Blurring the horse with its opacity spreads it over its outline, as a lens does."""
        colour, cover, behind = (
            ndimage.gaussian_filter(layer, blur, axes=(0, 1))
            for layer, blur in ((front, front_blur), (opacity, front_blur), (back, back_blur))
        )
        return np.rint(255 * (colour + (1 - cover) * behind)).astype(np.uint8)

    return scene(0, 4), scene(4, 0), scene(0, 0)


@click.command()
@click.option("-o", "--output", type=options.PATH, default="mfif-demo.png", help="The picture to write.")
@options.overwrite
def command(output: Path, overwrite: bool) -> None:
    """Fuse a pair made from scikit-image's samples, and draw the sources, the decision map and the result."""
    check_output(output, overwrite=overwrite)
    *frames, truth = sample_pair()
    result = mfif.fuse(frames, full_output=True)
    with atomic_write(output) as draft:
        mfif.plot.fusion(frames, result).savefig(draft, format=output.suffix[1:], dpi=110)
    near, far, fused = (
        mfif.metrics.psnr(truth, image, colour="channels") for image in (*frames, result.image)
    )
    click.echo(f"PSNR against the sharp scene: sources {near:.1f} and {far:.1f} dB, fused {fused:.1f} dB.")
    click.echo(f"Wrote {click.format_filename(output)}")
