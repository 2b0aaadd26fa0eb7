"""The throughput of two one-thread workers, beside that of one."""

import functools
import shutil
import tempfile
from pathlib import Path

import numpy as np
import skimage.data

from mfif import io
from mfif.jobs._batch import Batch
from mfif.jobs.cluster import local_client, running
from tests.benchmarks.timing import Case

STACKS, FRAMES = 8, 4


def write_plate(root):
    """Write copies of a 12-bit stack of 1024² frames, in which focus sweeps from top to bottom."""
    from scipy import ndimage

    sharp = ndimage.zoom(skimage.data.camera().astype(np.float32) * 16, 2, order=1)
    blurred = ndimage.gaussian_filter(sharp, 4)
    depth = np.linspace(0, FRAMES - 1, len(sharp))[:, None]
    (root / "0").mkdir(parents=True)
    for z in range(FRAMES):
        frame = sharp + (blurred - sharp) * np.minimum(np.abs(depth - z) / 2, 1)
        io.imwrite(root / f"0/z{z}.tif", frame.astype(np.uint16))
    for well in range(1, STACKS):
        shutil.copytree(root / "0", root / str(well))


def fuse_all(batch, client):
    with running(batch.plan(), client.scheduler.address) as (_, outcomes):
        statuses = [outcome.status for outcome in outcomes]
    assert statuses == ["fused"] * STACKS, statuses


def cases():
    with tempfile.TemporaryDirectory() as folder, local_client(2, 1) as two, local_client(1, 1) as one:
        write_plate(Path(folder, "plate"))
        run = functools.partial(fuse_all, Batch(Path(folder, "plate"), Path(folder, "out"), overwrite=True))
        name = f"batch {STACKS} × {FRAMES} × 1024² grey uint16, two workers"
        yield Case(name, lambda: run(two), lambda: run(one), "one worker", 1.8)
