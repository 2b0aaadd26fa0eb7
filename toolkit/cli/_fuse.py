"""`mfif fuse`."""

import contextlib
import functools
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click

import mfif
from mfif.cli import _options as options
from mfif.cli._report import tell, without_notices
from mfif.io import COLOUR_SPACES, StrPath, find_images, is_zarr, open_series
from mfif.jobs import MAPS, Job, check_one_burst, compiling_ahead, is_series, run_series


def _compile(ctx: click.Context, param: click.Parameter, pattern: str | None) -> re.Pattern[str] | None:
    try:
        return re.compile(pattern) if pattern else None
    except re.error as error:
        raise click.BadParameter(f"{pattern!r} is not a regular expression: {error}") from error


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
    click.option(
        "--frames",
        metavar="LIST",
        help="Take only these, counted from 0: a range as 10-40, a step as 0-/2, or all but one as ^7.",
    ),
    click.option(
        "--one-stack", is_flag=True, help="Fuse all shots together, even if they are several bursts."
    ),
    click.option("--bits", type=click.Choice([16]), help="Fuse and save 8-bit frames in 16 bits."),
    click.option(
        "--colour-space",
        type=click.Choice(COLOUR_SPACES),
        help="What raw files are developed into.  [default: srgb]",
    ),
    options.reference,
    options.crop,
    click.option("--focus-channel", type=int, help="Decide on this channel alone, counted from 0."),
    click.option(
        "--separate-channels/--no-separate-channels",
        default=None,
        help="Fuse channels one by one, or with one decision.  [default: one by one, but for colours]",
    ),
    options.focus_axis,
    click.option(
        "--plane-number",
        metavar="REGEX",
        callback=_compile,
        help="The part of a file's name that changes within a stack.  [default: as in z3 or plane_3]",
    ),
    click.option(
        "--depth-unit", type=click.Choice(["frame", "um"]), default="frame", help="Of the depth map."
    ),
    click.option(
        "--z-step",
        type=click.FloatRange(1e-6, 1e9),
        metavar="MICROMETRES",
        help="The distance between the files' frames.  [default: as the files say]",
    ),
    click.option(
        "--model", type=options.PATH, help="A Y-Net from `mfif train`, in place of the shipped one."
    ),
    click.option("--no-blend", is_flag=True, help="Take each of Y-Net's pixels from exactly one frame."),
    click.option(
        "--restore/--no-restore",
        default=None,
        help="Mend outlines, hairs and tone with a second network.  [default: for stacks of photographs]",
    ),
    click.option("--restoration-model", type=options.PATH, help="Restore with this file from `mfif train`."),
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
    settings: dict[str, Any],
    align: bool | None,
    model: Path | None,
    no_blend: bool,
    restore: bool | None,
    restoration_model: Path | None,
    **direct: Any,
) -> dict[str, Any]:
    """Turn the values of `fusion_options` into keyword arguments for `mfif.fuse`."""
    if taken := settings.keys() & {*direct, "align", "frames", "full_output", "progress"}:
        raise ValueError(f"--set takes a method's own options, and {min(taken)} is not one; see --help")
    arguments = {**direct, **settings, "align": "auto" if align is None else align}
    if model:
        arguments["model"] = model.absolute()  # A cluster's workers have another working folder.
    if restoration_model and restore is not False:
        arguments["restore"] = restoration_model.absolute()
    elif restore is not None:
        arguments["restore"] = restore
    if no_blend:
        arguments["blend"] = False
    return arguments


@click.command()
@options.sources
@options.output("The fused image: .tif, .ome.tif, .png, .jpg, .zarr or .ome.zarr.")
@click.option("--index-map", type=options.PATH, help="Also write the frame that each pixel came from.")
@click.option("--depth-map", type=options.PATH, help="Also write smoothed depth; see --depth-unit.")
@click.option("--confidence-map", type=options.PATH, help="Also write how clear each decision was.")
@click.option("--report", type=options.PATH, help="Also write what was done to each frame and why, as JSON.")
@click.option("--layers", type=options.PATH, help="Also write a .tif with the aligned frames as layers.")
@click.option(
    "--choice",
    type=options.PATH,
    metavar="MAP",
    help="Retouch: take each pixel from the frame whose number this image holds. White keeps the result.",
)
@click.option(
    "--tiles/--no-tiles",
    default=None,
    help="Fuse without loading whole frames.  [default: for huge Zarr and tiled TIFFs]",
)
@fusion_options
def command(
    sources: tuple[str, ...],
    output: Path,
    report: Path | None,
    layers: Path | None,
    choice: Path | None,
    tiles: bool | None,
    focus_axis: str | None,
    plane_number: re.Pattern[str] | None,
    depth_unit: str,
    z_step: float | None,
    max_pixels: int,
    quality: int,
    overwrite: bool,
    quiet: bool,
    one_stack: bool,
    **given: Any,
) -> None:
    """Merge a focus stack into one sharp image.

    FILES are images, a folder, a pattern such as "IMG_*.jpg", or one file that holds the stack: TIFF, Zarr,
    ND2, CZI, LIF or video. The result keeps their bit depth, colour profile, EXIF tags, pixel size and
    channels where its format can. Time points and positions become axes of the result.
    """
    maps = {name: path for name in MAPS if (path := given.pop(f"{name}_map"))}
    limit = sys.maxsize if tiles or any(map(is_zarr, [*sources, str(output)])) else max_pixels
    chosen = {name: given.pop(name) for name in ("frames", "bits", "colour_space")}
    stacks = open_series(
        _without(choice, sources),
        focus_axis=focus_axis,
        max_pixels=limit,
        plane_number=plane_number,
        **chosen,
    )
    job = Job(
        stacks[0],
        output,
        maps,
        fuse_arguments(**given),
        quality,
        overwrite,
        tiles,
        depth_unit,
        z_step,
        layers=layers,
        choice=choice,
    )
    if choice and len(stacks) > 1:
        raise ValueError(
            f"--choice retouches one stack, but there are {len(stacks)} time points or positions"
        )
    if report:
        job.check_paths(report)
    with without_notices():
        if is_series(stacks, output):
            with compiling_ahead(job), _progress("frame", quiet) as progress:
                reports = run_series(job, stacks, progress)
        else:
            if not one_stack:
                check_one_burst(job.stack)
            job.check()
            with compiling_ahead(job), _progress("tile" if job.in_tiles else "frame", quiet) as progress:
                job.save(fusion := job.fuse(progress, maps=bool(maps or report)))
            reports = [fusion.report]
    tell(reports, report, quiet)


def _without(choice: Path | None, sources: Sequence[str]) -> Sequence[StrPath]:
    """Leave out a choice map that was saved beside the frames."""
    found = find_images(sources) if choice else []
    frames = [path for path in found if choice and path.resolve() != choice.resolve()]
    return frames if len(frames) < len(found) else sources


@contextlib.contextmanager
def _progress(unit: str, quiet: bool) -> Iterator[Callable[[int, int | None], None]]:
    """Yield a ``progress(done, total)`` that opens a bar once it knows the total."""
    with contextlib.ExitStack() as bars:
        bar = functools.cache(lambda total: bars.enter_context(options.progress(total, unit, quiet)))
        shown = 0

        def advance(done: int, total: int | None) -> None:
            nonlocal shown
            for _ in range(done - shown):
                bar(total)()
            shown = max(shown, done)

        yield advance
