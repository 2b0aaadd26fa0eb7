"""Peak memory on a time-lapse and on one ten times as long: ``python -m tests.benchmarks.long_series``."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
import tifffile

from tests.fusion.scenes import stripes


@click.command(help=__doc__)
@click.option("--times", default=4, help="The time points of the shorter one.")
@click.option("--side", default=1024)
@click.option("--method", default="ynet")
def main(times, side, method):
    frames = stripes(5, (side, side))[0].astype(np.uint16) * 16
    stack = np.stack([frames, frames[::-1]], axis=1)
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.tif"), Path(folder, "out.tif")
        for number, count in enumerate((2, times, 10 * times)):
            pages = (page for _ in range(count) for page in stack.reshape(-1, side, side))
            shape = (count, *stack.shape)
            tifffile.imwrite(source, pages, shape=shape, dtype="u2", imagej=True, metadata={"axes": "TZCYX"})
            arguments = ["fuse", source, "-o", target, "-m", method, "--overwrite", "-q"]
            child = subprocess.Popen([sys.executable, "-c", "import mfif.cli; mfif.cli.main()", *arguments])
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                raise SystemExit(1)
            if number:  # The first run may compile kernels.
                click.echo(f"{shape}: {usage.ru_maxrss * 1024 / 1e6:.0f} MB")


main()
