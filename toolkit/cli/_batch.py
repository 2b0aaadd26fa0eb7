"""`mfif batch`."""

from pathlib import Path
from typing import Any

import click

from mfif.cli import _options as options
from mfif.cli._fuse import fuse_arguments, fusion_options
from mfif.io import Selection
from mfif.jobs import MAPS, Batch


@click.command()
@click.argument("root", type=options.PATH)
@options.output("The folder for the results.")
@click.option(
    "--format", "suffix", type=click.Choice(["tif", "ome.tif", "ome.zarr", "png", "jpg"]), default="tif"
)
@click.option("--map", "maps", type=click.Choice(MAPS), multiple=True, help="Also write this map of each.")
@click.option("--workers", type=click.IntRange(min=1), help="Local processes.  [default: one a core]")
@click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, which must see the same paths."
)
@fusion_options
def command(root: Path, output: Path, scheduler: str | None, workers: int | None, **given: Any) -> None:
    """Fuse every stack under ROOT, in parallel.

    A stack is a folder of frames, a burst, a video, the files whose names differ only in a plane number, or
    one position and time point of a file. Finished stacks are skipped. A bad one is named, the rest go on,
    and the exit status is 1.
    """
    from mfif.jobs.cluster import SUMMARY, running, write_summary

    if scheduler and workers:
        raise click.UsageError("--workers starts local processes, so it does not go with --scheduler")
    quiet, suffix = given.pop("quiet"), f".{given.pop('suffix')}"
    names = (
        "maps",
        "plane_number",
        "focus_axis",
        "max_pixels",
        "quality",
        "overwrite",
        "depth_unit",
        "z_step",
        "one_stack",
    )
    choices = {name: given.pop(name) for name in names}
    choices["selection"] = Selection(given.pop("frames"), given.pop("bits"), given.pop("colour_space"))
    batch = Batch(root, output, fuse_arguments(**given), suffix, **choices)
    outcomes = []
    with running(batch.plan(), scheduler, workers) as (total, stream):
        if not total:
            raise FileNotFoundError(f"found no stacks under {root}")
        try:
            with options.progress(total, "stack", quiet) as advance:
                for outcome in stream:
                    outcomes.append(outcome)
                    if outcome.message:
                        click.echo(f"{outcome.name} {outcome.status}: {outcome.message}", err=True)
                    advance()
        finally:
            counts = write_summary(output, outcomes, batch.options)
    tally = ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))
    click.echo(f"{tally}; see {output / SUMMARY}")
    if counts["failed"]:
        raise SystemExit(1)
