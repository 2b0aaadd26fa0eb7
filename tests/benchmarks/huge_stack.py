"""Memory and time of a huge stack, Zarr to Zarr: ``python -m tests.benchmarks.huge_stack FOLDER``."""

import resource
import subprocess
import sys
import time
from pathlib import Path

import click
import numpy as np
import zarr

from tests.fusion.scenes import psnr, stripes

PATCH = 1000
FUSE = """
import sys, dask.array as da, mfif
mfif.fuse(da.from_zarr(sys.argv[1]), method=sys.argv[3]).to_zarr(sys.argv[2], overwrite=True)
"""


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--method", default="ynet")
@click.option("--frames", default=17)
@click.option("--patches", default=10, help=f"The side of a frame, in units of {PATCH} pixels.")
def main(folder, method, frames, patches):
    stack, truth, _ = stripes(frames, (PATCH, PATCH))
    shape = frames, patches * PATCH, patches * PATCH
    source, target = folder / f"stack-{frames}-{patches}.zarr", folder / "fused.zarr"
    if not source.exists():
        array = zarr.create_array(source, shape=shape, chunks=(1, PATCH, PATCH), dtype=np.uint16)
        for number, row in np.ndindex(frames, patches):
            array[number, row * PATCH : (row + 1) * PATCH] = np.tile(stack[number] * np.uint16(16), patches)
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", FUSE, source, target, method], check=True)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    quality = psnr(zarr.open_array(target)[-PATCH:, -PATCH:] / 16, truth)
    click.echo(
        f"{method} {shape}: {seconds:.0f} s, {peak * 1024 / 1e9:.2f} GB, {quality:.1f} dB from the truth"
    )


main()
