"""`mfif compare`."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Literal

import click

import mfif
from mfif.cli import _comparing as comparing
from mfif.cli import _scoring as scoring

SET = "{set}"


def _data_sets(texts: Iterable[str]) -> dict[str, Path]:
    """Parse each ``[LABEL=]FOLDER`` or ``[LABEL=]TABLE.csv``."""
    sets = {}
    for label, text in map(comparing.split_label, texts):
        path = Path(text)
        if not path.is_dir() and not (path.suffix.lower() == ".csv" and path.is_file()):
            raise NotADirectoryError(
                f"{path} is not a folder; name a folder of images, or a stored .csv table"
            )
        name = label or (path.resolve().name if path.is_dir() else path.stem)
        if name in sets:
            raise ValueError(f"two data sets are called {name!r}; label them, as in First={path}")
        sets[name] = path
    return sets


def _borders(texts: Iterable[str], sets: Collection[str]) -> dict[str, int]:
    """Parse each ``[SET=]PIXELS``. A data set's own border wins."""
    given = {}
    for text in texts:
        name, _, pixels = text.rpartition("=")
        if not pixels.isdecimal() or (name and name not in sets):
            raise ValueError(f"--border is {text!r}; pass PIXELS, or SET=PIXELS for one of {', '.join(sets)}")
        given[name] = int(pixels)
    return {name: given.get(name, given.get("", 0)) for name in sets}


def _insets(
    given: comparing.Insets, name: str, sets: Collection[str]
) -> list[tuple[int, int, int]] | dict[str, list[tuple[int, int, int]]]:
    """Return the insets of one data set. A scene may be given as ``SET/SCENE``."""
    others = tuple(f"{other}/" for other in sets if other != name)
    own = {scene: boxes for scene, boxes in given.items() if scene and not scene.startswith(others)}
    return given.get(None) or {scene.removeprefix(f"{name}/"): boxes for scene, boxes in own.items()}


@click.command()
@click.argument("folders", metavar="[LABEL=]FOLDER...", nargs=-1, required=True)
@click.option(
    "-m",
    "--methods",
    "--method",
    "methods",
    metavar="NAME,...",
    multiple=True,
    help="Built-in methods, 'all', or one with options: NAME:OPTION=VALUE,...  "
    "[default: all, unless --function or --fused is given]",
)
@click.option(
    "--function", "functions", metavar="[LABEL=]FILE.py:NAME", multiple=True, help="Your own method."
)
@click.option(
    "--fused",
    metavar="[LABEL=]FOLDER",
    multiple=True,
    help="Fused images, named after the scenes: a folder, or a quoted pattern like 'theirs/c_*_nsct.tif'. "
    "In a pattern, {method} stands for every method there, and {set} for the name of the data set's folder.",
)
@scoring.metrics
@scoring.colour
@scoring.data_range
@click.option("--border", "borders", metavar="[SET=]PIXELS", multiple=True, help="Leave a border unscored.")
@click.option(
    "--layout",
    type=click.Choice(["auto", "names", "parallel", "stacks"]),
    default="auto",
    help="Files like 01_a and 01_b, folders like source_1 and source_2, or a folder for each stack.",
)
@click.option(
    "--inset",
    "insets",
    metavar="[SCENE=]X,Y,SIDE",
    multiple=True,
    callback=comparing.parse_insets,
    help="A square to enlarge in the report, by its top left corner.  [default: where the methods disagree]",
)
@click.option(
    "--difference-from",
    metavar="NUMBER|truth",
    default="0",
    help="The source that differences are taken from.",
)
@comparing.output_options
def command(
    folders: tuple[str, ...],
    methods: tuple[str, ...],
    functions: tuple[str, ...],
    fused: tuple[str, ...],
    metrics: str | list[str] | None,
    colour: Literal["grey", "channels"],
    data_range: float | None,
    borders: tuple[str, ...],
    layout: Literal["auto", "names", "parallel", "stacks"],
    insets: comparing.Insets,
    difference_from: str,
    difference_gain: float,
    format: str,
    per_scene: bool,
    deviations: bool,
    outputs: tuple[Path, ...],
    overwrite: bool,
    quiet: bool,
) -> None:
    """Run fusion methods on the registered scenes in each FOLDER, and score them side by side.

    Several data sets share one table. A .csv table from an earlier run may stand in for a folder. A scene or
    method that fails is reported and the rest go on; the exit status is then 1.

    \b
    mfif compare lytro/ -o report.html -o table.tex
    mfif compare lytro/ -m ynet,gff -m ep:filter=guided --fused theirs/ --function Ours=mine.py:fuse
    mfif compare Lytro=lytro/ MFI-WHU=mfi-whu/ --border MFI-WHU=8 --format latex
    """
    from mfif.comparison import Comparisons, MethodEntry, labelled, labelled_results, read_csv

    sets = _data_sets(folders)
    stored = {name: path for name, path in sets.items() if not path.is_dir()}
    pictures = comparing.check_outputs(outputs, overwrite, list(stored.values()))
    border = _borders(borders, sets)
    if stored and len(stored) == len(sets) and any([methods, functions, fused, metrics, borders]):
        raise ValueError(
            "a stored table is not scored again; pass the data set's folder, or drop the options"
        )
    if len(sets) - len(stored) > 1 and not all(SET in text for text in fused):
        raise ValueError(f"with several data sets, --fused needs {SET} in its path, as in theirs/{SET}/gacn")
    own = [(None, method) for method in comparing.with_settings(methods, mfif.methods())]
    loaded = [comparing.load_function(text) for text in functions]

    def entries(folder: Path) -> dict[str, MethodEntry]:
        places = (
            (label, path.replace(SET, folder.resolve().name))
            for label, path in map(comparing.split_label, fused)
        )
        return labelled([*own, *loaded, *(entry for place in places for entry in labelled_results(*place))])

    chosen = {name: entries(path) for name, path in sets.items() if name not in stored}
    tables = Comparisons()
    for name, path in sets.items():
        if name in stored:
            table = read_csv(path)
        else:
            table = mfif.compare(
                path,
                methods=chosen[name] or None,
                metrics=metrics,
                colour=colour,
                data_range=data_range,
                layout=layout,
                border=border[name],
                pictures=pictures,
                insets=_insets(insets, name, sets),
                difference_gain=difference_gain,
                difference_from=int(difference_from) if difference_from.isdecimal() else difference_from,
                progress=not quiet,
            )
        parts = table if isinstance(table, Comparisons) else {name: table}
        if twice := parts.keys() & tables.keys():
            raise ValueError(f"two data sets are called {min(twice)!r}; label one, as in Other=FOLDER")
        tables.update(parts)
    comparing.finish(tables if len(sets) > 1 else table, outputs, format, per_scene, deviations)
