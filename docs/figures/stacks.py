"""Draws restoration, alignment and a depth map, on a stack rendered from scikit-image's free samples."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import signal
from skimage import data, transform

import mfif

HERE = Path(__file__).parent
FRAMES, BLUR, GAMMA = 11, 11, 2.2


def defocused(layer: np.ndarray, radius: float) -> np.ndarray:
    disc = np.clip(radius + 0.5 - np.hypot(*np.ogrid[-12:13, -12:13]), 0, 1)[..., None]
    return signal.fftconvolve(np.pad(layer, [(12, 12), (12, 12), (0, 0)], "edge"), disc / disc.sum(), "valid")


def scene() -> tuple[np.ndarray, np.ndarray]:
    """Return a stack of wires before a stone horse before a sloping picture, and the truth."""
    y, x = np.indices((400, 512))
    ground = (data.coffee()[:, 44:556] / 255) ** GAMMA
    horse = np.pad(~data.horse(), ((72, 0), (20, 92)))[..., None].astype(float)
    stone = (data.gravel()[:400, :, None] / 255 * (0.7, 0.8, 0.9)) ** GAMMA
    wires = sum(np.clip(1.6 - abs(x - 330 - 55 * k - 25 * np.sin(y / 70 + k)), 0, 1) for k in range(3))[
        ..., None
    ]
    depth = np.linspace(1, 0.6, 400)[:, None, None]

    def photograph(focus: float, blur: float) -> np.ndarray:
        steps = np.linspace(0.6, 1, 9)
        light = sum(
            (1 - abs(depth - d) / 0.05).clip(0) * defocused(ground, blur * abs(d - focus)) for d in steps
        )
        for colour, opacity, distance in (stone, horse, 0.3), (np.array([0.75, 0.7, 0.5]), wires, 0):
            radius = blur * abs(distance - focus)
            light = defocused(colour * opacity, radius) + (1 - defocused(opacity, radius)) * light
        return 255 * light.clip(0, 1) ** (1 / GAMMA)

    frames = np.array([photograph(focus, BLUR) for focus in np.linspace(0, 1, FRAMES)])
    frames += np.random.default_rng(0).normal(0, 1, frames.shape)
    return frames.round().clip(0, 255).astype(np.uint8), photograph(0, 0).round().astype(np.uint8)


def hand_held(frames: np.ndarray) -> np.ndarray:
    rng, moved = np.random.default_rng(0), []
    for step, frame in enumerate(frames, -(FRAMES // 2)):
        shake = rng.normal(size=3) * bool(step)
        motion = transform.SimilarityTransform(
            scale=1 + 0.004 * step, rotation=0.003 * shake[0], translation=2 * shake[1:] - step
        )
        moved.append(transform.warp(frame, motion, order=5, mode="reflect", preserve_range=True))
    return np.clip(moved, 0, 255).round().astype(np.uint8)


def draw(name: str, panels: dict[str, np.ndarray]) -> None:
    height, width = next(iter(panels.values())).shape[:2]
    figure = Figure((10, 10 / len(panels) * height / width + 0.3), layout="constrained")
    for axes, (title, image) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        axes.imshow(image, interpolation="nearest")
        axes.set_title(title, size=10)
        axes.set_axis_off()
    figure.savefig(HERE / name, pil_kwargs={"quality": 88})


if __name__ == "__main__":
    frames, truth = scene()
    result, detail = mfif.fuse(frames, full_output=True), np.s_[70:200, 290:450]
    plain = mfif.fuse(frames, restore=False)
    draw(
        "restoration.jpg", {"Y-Net": plain[detail], "restored": result.image[detail], "truth": truth[detail]}
    )
    draw("depth.jpg", {"result": result.image, "depth()": result.depth(), "confidence": result.confidence})
    shaken = hand_held(frames)
    panels = {"align=False": mfif.fuse(shaken, align=False), "default": mfif.fuse(shaken), "truth": truth}
    draw("alignment.jpg", {title: image[40:235, 230:470] for title, image in panels.items()})
