"""Draws the pictures of retouching.md. It needs a display of 1500 × 620 pixels, which xvfb-run can give."""

import os
import re
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from qtpy.QtWidgets import QApplication

import mfif.napari
from mfif.cli._demo import sample_pair

HERE = Path(__file__).parent


def antenna() -> None:
    example = {}
    exec(
        re.findall(r"```python\n(.*?)```", (HERE.parent / "retouching.md").read_text("utf-8"), re.DOTALL)[0],
        example,
    )
    before, after = example["fusion"].image, example["mended"].image
    brushed = (example["mended"].confidence == 1) & (example["mended"].index == 1)
    marked = np.where(brushed[..., None], 0.6 * before + 0.4 * np.array([1, 0.2, 0.2]), before)
    gap = np.ones((256, 6, 3))
    row = np.hstack([before, gap, marked, gap, after]).clip(0, 1)
    Image.fromarray(np.uint8(255 * row)).save(HERE / "antenna.jpg", quality=88)


def window() -> None:
    os.environ["NAPARI_CONFIG"] = ""
    with tempfile.TemporaryDirectory() as folder:
        (shots := Path(folder, "shots")).mkdir()
        for name, frame in zip(("1-near.png", "2-far.png"), sample_pair(), strict=False):
            mfif.io.imwrite(shots / name, frame)
        viewer = mfif.napari.view(shots)
        viewer.window.resize(1500, 620)
        panel = viewer.window.dock_widgets["Fuse and retouch"]
        panel.fuse_button.click()
        for _ in range(2):  # Once for the fusion, and once for the window to settle.
            due = time.monotonic() + 1
            while panel.worker.busy or time.monotonic() < due:
                QApplication.processEvents()
                time.sleep(0.01)
            viewer.fit_to_view()
        Image.fromarray(viewer.window.screenshot(flash=False)).convert("RGB").save(
            HERE / "napari.jpg", quality=82
        )
        viewer.close()


if __name__ == "__main__":
    antenna()
    window()
