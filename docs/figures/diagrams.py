"""Draws the pipeline of architecture.md, and the networks of model.md."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

HERE = Path(__file__).parent
DATA, STEP, NETWORK, LAYER = "#f1f1f1", "#dbe9f6", "#fde6c8", "#f8b26a"
mpl.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "mfif", "font.family": "sans-serif"})


def sheet(width: float, height: float) -> Axes:
    axes = Figure((width * 0.8, height * 0.8)).add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
    axes.set_axis_off()
    return axes


def box(
    axes: Axes, x: float, y: float, text: str, colour: str, size: tuple[float, float] = (1.6, 0.9)
) -> None:
    corner = x - size[0] / 2, y - size[1] / 2
    axes.add_patch(FancyBboxPatch(corner, *size, "round,pad=0,rounding_size=0.08", fc=colour, ec="#555"))
    axes.text(x, y, text, ha="center", va="center", size=9)


def arrow(axes: Axes, start: tuple[float, float], end: tuple[float, float], path: str = "arc3") -> None:
    style = {"arrowstyle": "-|>", "color": "#555", "shrinkA": 0, "shrinkB": 0, "connectionstyle": path}
    axes.annotate("", end, start, arrowprops=style)


def save(axes: Axes, name: str) -> None:
    axes.figure.savefig(HERE / name, metadata={"Date": None})


def pipeline() -> None:
    axes = sheet(12.2, 3.1)
    axes.add_patch(FancyBboxPatch((2.1, 0.1), 6, 2.9, "round,pad=0", fc="none", ec="#999", ls="--"))
    axes.text(5.1, 2.8, "on whole frames, or tile by tile", ha="center", va="center", size=9, color="#555")
    stages = "Source\narrays, files, Dask", "corrections\nestimate, verify,\napply", "method\nY-Net's fold"
    stages += "restoration", "Fusion\nimage, maps,\nreport", "files"
    for k, (text, colour) in enumerate(zip(stages, (DATA, STEP, NETWORK, NETWORK, DATA, DATA), strict=True)):
        box(axes, 1.1 + 2 * k, 2, text, colour)
        if k:
            arrow(axes, (2 * k - 0.1, 2), (2 * k + 0.3, 2))
    box(axes, 5.1, 0.7, "evidence\nfocus curve,\nprojections", STEP)
    arrow(axes, (3.1, 1.55), (4.3, 0.7), "angle,angleA=90,angleB=0")
    arrow(axes, (5.1, 1.15), (5.1, 1.55))
    arrow(axes, (5.9, 0.7), (7.1, 1.55), "angle,angleA=0,angleB=90")
    save(axes, "pipeline.svg")


def ynet() -> None:
    axes, small = sheet(12.2, 4.4), (1.1, 0.7)
    for y, name in (3.9, "composite"), (2.9, "next frame"):
        box(axes, 0.8, y, name, DATA, (1.3, 0.7))
        for k, text in enumerate(["1/4\n32", "1/8\n32", "1/16\n48"]):
            box(axes, 3.2 + 3.4 * k, y, text, NETWORK, small)
            arrow(axes, (0.35 + 3.4 * k if k else 1.45, y), (2.65 + 3.4 * k, y))
    axes.text(11.4, 3.4, "encoder,\none set of\nweights", ha="center", va="center", size=9, color="#555")
    for k, text in enumerate(["1/4\n32", "1/8\n48", "1/16\n64"]):
        x = 3.2 + 3.4 * k
        box(axes, x, 1.6, text, NETWORK, small)
        arrow(axes, (x, 3.55), (x, 3.25))
        arrow(axes, (x, 2.55), (x, 1.95))
        box(axes, x - 1.7, 1.6, "edge-aware\nlayer", LAYER, (1.3, 0.7))
        arrow(axes, (x - 0.55, 1.6), (x - 1.05, 1.6))
        if k:
            arrow(axes, (x - 2.35, 1.6), (x - 2.85, 1.6))
    axes.text(11.4, 1.6, "decoder", ha="center", va="center", size=9, color="#555")
    box(axes, 1.5, 0.5, "decision map", DATA, (1.6, 0.6))
    arrow(axes, (1.5, 1.25), (1.5, 0.8))
    note = "Each box gives its scale and its channels. The two branches are joined at every scale."
    axes.text(7, 0.5, note, ha="center", va="center", size=9, color="#555")
    save(axes, "ynet.svg")


if __name__ == "__main__":
    pipeline()
    ynet()
