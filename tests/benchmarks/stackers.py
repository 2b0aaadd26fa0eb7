"""Focus stackers as whole processes, from a list of files to one file.

The peers are focusweave from PyPI, Debian's `enfuse`, and Shine Stacker in an environment of its own, whose
interpreter `MFIF_SHINE_PYTHON` names. Each function returns the peak memory of its process in bytes.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SHINE_JOB = """
import sys
from shinestacker import AlignFrames, BalanceFrames, CombinedActions, FocusStack, PyramidAutoStack, StackJob

job = StackJob("job", sys.argv[1], input_path="frames")
if sys.argv[2] == "True":
    job.add_action(CombinedActions("aligned", [AlignFrames(), BalanceFrames()]))
job.add_action(FocusStack("fused", PyramidAutoStack()))
job.run()
"""


def has_enfuse():
    return shutil.which("enfuse") is not None


def has_focusweave():
    return shutil.which("focusweave") is not None


def has_shine():
    return bool(os.environ.get("MFIF_SHINE_PYTHON"))


def ours(files, output):
    """Run `mfif fuse` with its defaults."""
    return _run(sys.executable, "-m", "mfif", "fuse", *files, "-o", output, "--overwrite")


def enfuse(files, output):
    """Run enfuse with the usual focus-stacking weights. It does not align."""
    weights = "--exposure-weight=0", "--saturation-weight=0", "--contrast-weight=1", "--hard-mask"
    return _run("enfuse", *weights, "-o", output, *files)


def focusweave(files, output):
    """Run focusweave with its defaults, which align. It reads the whole folder that holds `files`."""
    return _run("focusweave", Path(files[0]).parent, "--output", output)


def shine(files, output, align=True):
    """Run Shine Stacker's pyramid method. It writes its input's format, which `output` then holds."""
    with tempfile.TemporaryDirectory() as name:
        frames = Path(name, "frames")
        frames.mkdir()
        for number, file in enumerate(map(Path, files)):
            (frames / f"{number:05}{file.suffix}").symlink_to(file.resolve())
        peak = _run(os.environ["MFIF_SHINE_PYTHON"], "-c", SHINE_JOB, name, align, folder=name)
        (result,) = Path(name, "fused").iterdir()
        shutil.move(result, output)
    return peak


def _run(*command, folder=None):
    with subprocess.Popen(
        list(map(str, command)), cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        messages = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError(f"{command[0]} failed: {messages[-2000:].decode(errors='replace')}")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
