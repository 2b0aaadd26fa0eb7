"""`mfif metrics`."""

import json
import math
import sys
from pathlib import Path

import click

from mfif import io
from mfif.cli import _options as options
from mfif.cli import _scoring as scoring


def _list(ctx: click.Context, param: click.Parameter, wanted: bool) -> None:
    if not wanted:
        return
    from mfif.comparison.text import as_columns
    from mfif.metrics import describe, names

    rows = [
        [m.name, m.direction, "{:.4g} to {:.4g}".format(*m.range), m.paper] for m in map(describe, names())
    ]
    click.echo(as_columns([["metric", "better", "range", "paper"], *rows], "<<<<").encode(), nl=False)
    ctx.exit()


@click.command()
@options.sources
@click.option("-f", "--fused", type=options.PATH, required=True, help="The image to score.")
@click.option("--truth", type=options.PATH, help="The ground truth, for psnr and ssim.")
@scoring.metrics
@scoring.colour
@scoring.data_range
@click.option("--format", type=click.Choice(["text", "csv", "json"]), default="text", help="What to print.")
@click.option(
    "--list", is_flag=True, is_eager=True, expose_value=False, callback=_list, help="List the metrics."
)
def command(
    sources: tuple[str, ...],
    fused: Path,
    truth: Path | None,
    metrics: str | list[str] | None,
    colour: str,
    data_range: float | None,
    format: str,
) -> None:
    """Score a fused image against the FILES that it was made from.

    \b
    mfif metrics near.jpg far.jpg --fused sharp.png
    mfif metrics stack/ --fused sharp.png --metrics q_mi,q_abf --format json
    """
    from mfif.comparison.scene import load, load_sources
    from mfif.comparison.text import as_columns, as_csv, stamp, stamp_line
    from mfif.metrics.scoring import describe, score

    # A folder or a pattern may take in the result and the truth too, which are no sources unless named.
    others = {path.resolve() for path in (fused, truth) if path} - {Path(name).resolve() for name in sources}
    paths = [path for path in io.find_images(sources) if path.resolve() not in others]
    reference = load(truth, "truth") if truth else None
    scores = score(load_sources(paths), load(fused, "fused"), metrics, reference, colour, data_range)

    if io.read_header(fused, sys.maxsize)[0].software.startswith(io.ALIGNED):
        click.echo(
            f"{fused} was fused from aligned frames, so it scores lower against the sources as they are. "
            "For scores to compare, fuse with --no-align.",
            err=True,
        )

    marks = stamp(colour)
    if format == "json":
        # JSON has no numbers for these.
        plain = {
            name: v if math.isfinite(v) else None if math.isnan(v) else str(v) for name, v in scores.items()
        }
        click.echo(json.dumps({**marks, "scores": plain}, indent=2))
    elif format == "csv":
        rows = [[name, value, describe(name).direction, *marks.values()] for name, value in scores.items()]
        click.echo(as_csv([["metric", "value", "better", *marks], *rows]), nl=False)
    else:
        cells = [[m.name, f"{scores[m.name]:.4f}", m.direction, m.origin] for m in map(describe, scores)]
        click.echo(as_columns([["metric", "value", "better", "as in"], *cells], "<><<"))
        click.echo(stamp_line(colour))
