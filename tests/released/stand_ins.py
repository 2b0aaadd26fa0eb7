"""Small files under the names that the manual of 0.1.0 uses. Other libraries write them, as for users."""

import functools
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import tifffile
from PIL import Image
from scipy import ndimage

import mfif.models


@functools.cache
def scene():
    """Return two frames that are each sharp in one half, and the sharp image."""
    sharp = skimage.data.astronaut()[40:232:2, 130:322:2]
    blurred = ndimage.gaussian_filter(sharp, 2, axes=(0, 1))
    return np.vstack([sharp[:48], blurred[48:]]), np.vstack([blurred[:48], sharp[48:]]), sharp


def pictures(names, images):
    for name, image in zip(names, images, strict=False):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(name)


def pair(*names):
    return lambda: pictures(names, scene())


def sharp(*names):
    return lambda: pictures(names, [scene()[2]] * len(names))


def hyperstack(name, **dialect):
    planes = np.array(scene()[:2])[..., :2].transpose(0, 3, 1, 2).astype(np.uint16) * 16
    return lambda: tifffile.imwrite(name, planes, metadata={"axes": "ZCYX"}, **dialect)


def slide():
    pytest.importorskip("dask")
    zarr = pytest.importorskip("zarr")
    axes = [{"name": name, "type": "space"} for name in "zyx"]
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 0.5, 0.5]}]}
    multiscales = [{"version": "0.4", "axes": axes, "datasets": [level]}]
    group = zarr.create_group("slide.ome.zarr", zarr_format=2, attributes={"multiscales": multiscales})
    group.create_array("0", data=np.array(scene()[:2])[..., 0], chunks=(1, 64, 64))


def tiled_planes():
    pytest.importorskip("dask")
    for number, frame in enumerate(scene()[:2]):
        tifffile.imwrite(f"z{number}.tif", frame, tile=(64, 64))


def photos():
    pictures(
        [f"photos/{number}.png" for number in range(2)], [skimage.data.astronaut(), skimage.data.coffee()]
    )


STAND_INS = {
    "shots/": pair("shots/1.png", "shots/2.png"),
    "stack/": pair("stack/1.png", "stack/2.png"),
    "scans/": pair("scans/bee/1.png", "scans/bee/2.png"),
    "lytro/": pair("lytro/lytro-01-A.jpg", "lytro/lytro-01-B.jpg"),
    "a.png": pair("a.png", "b.png"),
    "near.jpg": pair("near.jpg", "far.jpg"),
    "dark.tif": pair("dark.tif", "flash.tif"),
    "photo.jpg": sharp("photo.jpg"),
    "sharp.png": sharp("sharp.png"),
    "fused.png": sharp("fused.png"),
    "truth.png": sharp("truth.png"),
    "GACN=results/gacn": sharp("results/gacn/lytro-01.png"),
    "mine.py:fuse": lambda: Path("mine.py").write_text("def fuse(a, b):\n    return a\n"),
    "cells.tif": hyperstack("cells.tif", imagej=True),
    "cells.ome.tif": hyperstack("cells.ome.tif", ome=True),
    "slide.ome.zarr": slide,
    "z*.tif": tiled_planes,
    "photos/": photos,
    "photos": photos,
    "mattes": lambda: pictures(["mattes/horse.png"], [~skimage.data.horse() * np.uint8(255)]),
    "own.onnx": lambda: Path("own.onnx").write_bytes(
        (Path(mfif.models.__file__).parent / "ynet.onnx").read_bytes()
    ),
}
"""For each word of a command that names an input, what writes it into the working folder."""
