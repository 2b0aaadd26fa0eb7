"""`mfif compare-filters`."""

from pathlib import Path

import click

import mfif
from mfif.cli import _comparing as comparing
from mfif.cli import _options as options
from mfif.cli import _scoring as scoring


@click.command()
@options.sources
@click.option(
    "--task",
    type=click.Choice(["denoise", "edges", "refine"]),
    default="denoise",
    help="Remove noise, keep edges at matched smoothing, or refine a rough decision map.",
)
@click.option(
    "-f",
    "--filters",
    "--filter",
    "filters",
    metavar="NAME,...",
    multiple=True,
    help="Built-in filters, 'all', or one filter or --function with options: NAME:OPTION=VALUE,...  A value "
    "like [1,2,4] holds settings to try.  [default: all]",
)
@click.option(
    "--function", "functions", metavar="[LABEL=]FILE.py:NAME", multiple=True, help="Your own filter."
)
@click.option("--noise", default=0.05, help="The standard deviation of the noise to remove; white is 1.")
@click.option("--smoothing", default=0.75, help="The share of the texture to remove in the task 'edges'.")
@click.option("--seed", default=0, help="Of the noise and the decision maps.")
@scoring.data_range
@click.option(
    "--inset",
    "insets",
    metavar="X,Y,SIDE",
    multiple=True,
    callback=comparing.parse_insets,
    help="A square to enlarge in the report, by its top left corner.  [default: where the filters disagree]",
)
@comparing.output_options
def command(
    sources: tuple[str, ...],
    task: str,
    filters: tuple[str, ...],
    functions: tuple[str, ...],
    noise: float,
    smoothing: float,
    seed: int,
    data_range: float | None,
    insets: comparing.Insets,
    difference_gain: float,
    format: str,
    per_scene: bool,
    deviations: bool,
    outputs: tuple[Path, ...],
    overwrite: bool,
    quiet: bool,
) -> None:
    """Run edge-preserving filters on clean images, each at its best setting, and score them side by side.

    An image or filter that fails is reported and the rest go on; the exit status is then 1.

    \b
    mfif compare-filters photos/ -o report.html -o table.tex
    mfif compare-filters photos/ --task refine -f guided,edge_aware
    mfif compare-filters photos/ --function mine.py:smooth -f "smooth:sigma=[1,2,4]"
    """
    from mfif.comparison import FilterEntry, labelled

    pictures = comparing.check_outputs(outputs, overwrite)
    if insets.keys() - {None}:
        raise ValueError("--inset names an image, but applies to all; pass X,Y,SIDE")
    own = labelled(map(comparing.load_function, functions))
    named = comparing.with_settings(filters, dir(mfif.filters))
    built_in = [entry for entry in named if entry[0] not in own] or [(name, {}) for name in dir(mfif.filters)]
    entries: list[tuple[str | None, FilterEntry]] = [(None, entry) for entry in built_in]
    entries += [(label, (function, dict(named).get(label, {}))) for label, function in own.items()]
    table = mfif.compare_filters(
        sources,
        filters=labelled(entries),
        task=task,
        noise=noise,
        smoothing=smoothing,
        seed=seed,
        data_range=data_range,
        pictures=pictures,
        insets=insets.get(None),
        difference_gain=difference_gain,
        progress=not quiet,
    )
    comparing.finish(table, outputs, format, per_scene, deviations)
