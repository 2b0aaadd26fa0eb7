"""The first `mfif fuse`, on an empty cache. `MFIF_BASELINE` may name a folder with another mfif package."""

import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.timing import Case


def first_run(stack, **environment):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "mfif", "fuse", stack, "-o", "fused.png"]
        environment = os.environ | environment | {"NUMBA_CACHE_DIR": folder}
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)


def cases():
    if data := os.environ.get("MFIF_DATA"):
        run = functools.partial(first_run, Path(data, "stacks/micro-cytology").resolve())
        baseline = os.environ.get("MFIF_BASELINE")
        peer = functools.partial(run, PYTHONPATH=str(Path(baseline).resolve())) if baseline else None
        yield Case("first run, micro-cytology", run, peer, "the baseline", 1 / 0.6)
