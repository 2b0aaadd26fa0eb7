"""`mfif align`."""

import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

import mfif
from mfif.cli import _options as options
from mfif.cli._report import tell, without_notices
from mfif.io import (
    Metadata,
    Stack,
    atomic_write,
    check_format,
    check_output,
    natural_key,
    open_stack,
    write_images,
)

if TYPE_CHECKING:
    from mfif.alignment import Alignment
    from mfif.kernels.runtime.arrays import Array

FORMAT_VERSION = 1


@click.command()
@options.sources
@options.output("A folder for the aligned frames and transforms.json, or a .json file for the latter alone.")
@options.reference
@options.crop
@click.option("--always", is_flag=True, help="Make any correction that helps, and not only clear ones.")
@click.option(
    "--format", "suffix", type=click.Choice(["tif", "png", "jpg"]), default="tif", help="Of frames."
)
@options.focus_axis
@options.device
@options.quality
@options.max_pixels
@options.overwrite
@options.quiet
def command(
    sources: tuple[str, ...],
    output: Path,
    crop: bool,
    suffix: str,
    focus_axis: str | None,
    quality: int,
    max_pixels: int,
    overwrite: bool,
    quiet: bool,
    reference: int | None,
    always: bool,
    device: str | None,
) -> None:
    """Register the frames of a stack without fusing them.

    FILES are as for `mfif fuse`. Motion, exposure and white balance are matched to the reference frame, into
    which a frame fades where it has no data. Hot pixels and dust are removed.
    """
    stack = open_stack(sources, focus_axis=focus_axis, max_pixels=max_pixels)
    table, paths = output, []
    if output.suffix.lower() != ".json":
        table, paths = output / "transforms.json", [output / f"{stem}.{suffix}" for stem in _stems(stack)]
        check_format(paths[0], stack.shape[1:])
        if output.is_file():
            raise FileExistsError(f"{output} is a file; name a folder for the frames, or a .json file")
        if output.resolve() in {path.resolve().parent for path in stack.inputs}:
            raise ValueError(f"{output} holds the frames themselves; choose another folder")
    for path in [table, *paths] if output.is_dir() else [output]:
        check_output(path, stack.inputs, overwrite=overwrite)

    from mfif.alignment import align

    with options.progress(len(stack) + len(paths), "frame", quiet), without_notices():
        result = align(stack, reference=reference, always=always, crop=crop, device=device)

        def images() -> Iterator[tuple[Path, "Array", Metadata]]:
            for number, path in enumerate(paths):
                yield (
                    path,
                    result.frames[number],
                    dataclasses.replace(stack.metadata(number), alpha=False),
                )

        table.parent.mkdir(exist_ok=True)
        with atomic_write(table) as draft:
            draft.write_text(json.dumps(_describe(stack, result), indent=1), encoding="utf-8")
            write_images(images(), quality=quality)
    tell([result.report], None, quiet)


def _stems(stack: Stack) -> list[str]:
    """Return the frames' own names if a folder would list them in the same order, and numbers if not."""
    stems = [path.stem for path in stack.paths]
    if stems == sorted(stems, key=natural_key) and len({stem.lower() for stem in stems}) == len(stems):
        return stems
    return [f"frame_{number:0{len(str(len(stems)))}}" for number in range(len(stems))]


def _describe(stack: Stack, result: "Alignment") -> dict[str, object]:
    rows, columns = result.area
    values = zip(stack.names, result.transforms, result.gains, result.offsets, result.report, strict=True)
    return {
        "format": FORMAT_VERSION,
        "mfif": mfif.__version__,
        "reference": result.reference,
        "width": stack.shape[2],
        "height": stack.shape[1],
        "area": {"left": columns.start, "top": rows.start, "right": columns.stop, "bottom": rows.stop},
        "frames": [
            {
                "name": name,
                "transform": matrix.tolist(),
                "gain": gain.tolist(),
                "offset": offset.tolist(),
                "done": dict(record.done),
            }
            for name, matrix, gain, offset, record in values
        ],
    }
