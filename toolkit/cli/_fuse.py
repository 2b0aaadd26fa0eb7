"""`mfif fuse`."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

import mfif
from mfif.cli import _options as options
from mfif.io import is_zarr, open_stack
from mfif.jobs import MAPS, Job

_FUSION_OPTIONS = (
    click.option(
        "-m",
        "--method",
        type=click.Choice(mfif.methods()),
        default="ynet",
        metavar="NAME",
        help=f"One of {', '.join(mfif.methods())}.",
    ),
    options.settings,
    click.option(
        "--align/--no-align",
        default=None,
        help="Correct motion and flicker always, or never.  [default: where the frames need it]",
    ),
    options.reference,
    options.crop,
    click.option("--focus-channel", type=int, help="Decide on this channel alone, counted from 0."),
    options.focus_axis,
    click.option(
        "--model", type=options.PATH, help="A Y-Net from `mfif train`, in place of the shipped one."
    ),
    click.option("--no-blend", is_flag=True, help="Take each of Y-Net's pixels from exactly one frame."),
    options.device,
    options.quality,
    options.max_pixels,
    options.overwrite,
    options.quiet,
)


def fusion_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add the options that `fuse` and `batch` share."""
    for option in reversed(_FUSION_OPTIONS):
        function = option(function)
    return function


def fuse_arguments(
    settings: dict[str, Any], align: bool | None, model: Path | None, no_blend: bool, **direct: Any
) -> dict[str, Any]:
    """Turn the values of `fusion_options` into keyword arguments for `mfif.fuse`."""
    if taken := settings.keys() & {*direct, "align", "frames", "full_output"}:
        raise ValueError(f"--set takes a method's own options, and {min(taken)} is not one; see --help")
    arguments = {**direct, **settings, "align": "auto" if align is None else align}
    if model:
        arguments["model"] = model.absolute()  # A cluster's workers have another working folder.
    if no_blend:
        arguments["blend"] = False
    return arguments


@click.command()
@options.sources
@options.output("The fused image: .tif, .png, .jpg or .zarr.")
@click.option("--index-map", type=options.PATH, help="Also write the frame that each pixel came from.")
@click.option("--depth-map", type=options.PATH, help="Also write smoothed depth; a .tif is in frame units.")
@click.option("--confidence-map", type=options.PATH, help="Also write how clear each decision was.")
@click.option(
    "--tiles/--no-tiles",
    default=None,
    help="Fuse without loading whole frames.  [default: for huge Zarr and tiled TIFFs]",
)
@fusion_options
def command(
    sources: tuple[str, ...],
    output: Path,
    tiles: bool | None,
    focus_axis: str | None,
    max_pixels: int,
    quality: int,
    overwrite: bool,
    quiet: bool,
    **given: Any,
) -> None:
    """Merge a focus stack into one sharp image.

    FILES are images, a folder, a pattern such as "IMG_*.jpg", or one TIFF or Zarr that holds the stack. The
    result keeps their bit depth, colour profile, EXIF tags and pixel size where its format can.
    """
    maps = {name: path for name in MAPS if (path := given.pop(f"{name}_map"))}
    limit = sys.maxsize if tiles or any(map(is_zarr, [*sources, output])) else max_pixels
    stack = open_stack(sources, focus_axis=focus_axis, max_pixels=limit)
    job = Job(stack, output, maps, fuse_arguments(**given), quality, overwrite, tiles)
    with _progress("tile" if job.in_tiles else "frame", quiet) as progress:
        job.run(progress)


@contextlib.contextmanager
def _progress(unit: str, quiet: bool) -> Iterator[Callable[[int, int | None], None]]:
    """Yield a ``progress(done, total)`` that opens a bar once it knows the total."""
    with contextlib.ExitStack() as bars:
        bar = functools.cache(lambda total: bars.enter_context(options.progress(total, unit, quiet)))
        yield lambda done, total: bar(total)()
