"""Every subcommand as a whole process, with a warm cache, beside the imports that it cannot avoid."""

import functools
import importlib.util
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image, ImageFilter

from mfif import io
from mfif.cli import COMMANDS
from tests.benchmarks.timing import Case

FLOOR = """
import numba, onnxruntime, PIL.Image

@numba.njit(cache=True)
def kernel(x):
    return x + 1

kernel(1)
"""
PAIR = "pairs/01_a.jpg", "pairs/01_b.jpg"
RUNS = {
    "fuse": (*PAIR, "-o", "fused.png", "--overwrite"),
    "align": (*PAIR, "-o", "aligned", "--overwrite"),
    "batch": ("pairs", "-o", "batch", "--overwrite"),
    "filter": ("edge_aware", PAIR[0], "-o", "smooth.png", "--overwrite"),
    "metrics": (*PAIR, "--fused", PAIR[0]),
    "compare": ("pairs", "--methods", "ynet,gff"),
    "train": ("photos", "-o", "model.onnx", "--steps", 2, "--batch", 2, "--overwrite"),
    "synthesize": ("photos", "-o", "scenes", "--count", 2, "--overwrite"),
    "demo": ("--overwrite",),
    "info": (),
}
NEEDS = {"batch": "distributed", "train": "torch"}
LARGER = {"1080p": ((1920, 1080), "jpg"), "24 MP": ((6000, 4000), "tif")}


def write_pair(folder, size, suffix):
    """Write a photograph twice, blurred in one half and in the other."""
    photo = Image.fromarray(skimage.data.astronaut())
    sharp, blurred = (np.asarray(i.resize(size)) for i in (photo, photo.filter(ImageFilter.GaussianBlur(3))))
    top = np.arange(size[1])[:, None, None] < size[1] // 2
    folder.mkdir()
    for name, mask in (("a", top), ("b", ~top)):
        io.imwrite(folder / f"01_{name}.{suffix}", np.where(mask, sharp, blurred))


def cases():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def python(*arguments):
            # An installed package has its bytecode, so let the first call write that.
            environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
            options = {"cwd": folder, "env": environment, "check": True, "capture_output": True}
            return functools.partial(subprocess.run, [sys.executable, *map(str, arguments)], **options)

        mfif = functools.partial(python, "-m", "mfif")
        yield Case("command --help", mfif("--help"), python("-c", "import numpy"), "import numpy", 1 / 1.5)
        (folder / "floor.py").write_text(FLOOR)
        floor = python("floor.py"), "bare imports", 1 / 1.5
        if data := os.environ.get("MFIF_DATA"):
            pair = sorted(Path(data, "pairs/lytro").resolve().glob("01_*"))
            yield Case("command fuse Lytro pair", mfif("fuse", *pair, *RUNS["fuse"][2:]), *floor)
        for inputs in ("pairs", "photos"):
            write_pair(folder / inputs, (520, 520), "jpg")
        for command in COMMANDS:
            yield Case(f"command {command} --help", mfif(command, "--help"))
            if importlib.util.find_spec(NEEDS.get(command, "mfif")):
                peer = floor if command in ("fuse", "align", "filter", "metrics") else ()
                yield Case(f"command {command} 520² rgb uint8", mfif(command, *RUNS[command]), *peer)
        for size, (shape, suffix) in LARGER.items():
            write_pair(folder / size, shape, suffix)
            output = "-o", f"fused.{suffix}", "--overwrite"
            yield Case(f"command fuse {size} rgb uint8 {suffix}", mfif("fuse", size, *output))
            source = f"{size}/01_a.{suffix}"
            yield Case(
                f"command filter {size} rgb uint8 {suffix}", mfif("filter", "edge_aware", source, *output)
            )
