"""What `mfif compare` and `mfif compare-filters` share: users' functions, pictures and outputs."""

import pkgutil
import re
import runpy
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from mfif import io
from mfif.cli import _options as options

if TYPE_CHECKING:
    from mfif.comparison import Comparison, Comparisons

Command = TypeVar("Command", bound=Callable[..., None])
Insets = dict[str | None, list[tuple[int, int, int]]]
"""By scene; None stands for all."""


def split_label(text: str) -> tuple[str | None, str]:
    """Parse ``VALUE`` or ``LABEL=VALUE``. A path that exists keeps its equals sign."""
    label, equals, value = text.partition("=")
    paths = Path(text), Path(text.rpartition(":")[0]), Path(text).parent
    in_path = any("=" in str(path) and path.exists() for path in paths)
    return (label, value) if equals and not in_path else (None, text)


def with_settings(texts: Iterable[str], everything: Sequence[str]) -> list[tuple[str, dict[str, object]]]:
    """Parse each ``gff,lp``, ``all`` or ``ep:filter=guided,radius=4`` into names with options."""
    entries = []
    for text in texts:
        names, _, pairs = text.partition(":")
        # A comma within brackets belongs to a list.
        settings = options.parse_settings(filter(None, re.split(r",(?![^\[(]*[\])])", pairs)))
        entries += [(name, settings) for name in (everything if names == "all" else names.split(","))]
    return entries


def load_function(text: str) -> tuple[str, Callable[..., object]]:
    """Import ``[LABEL=]FILE.py:NAME`` or ``[LABEL=]MODULE:NAME``, and return the label and the function."""
    label, place = split_label(text)
    source, _, name = place.rpartition(":")
    if not source:
        raise ValueError(f"--function is {text!r}; pass FILE.py:NAME or MODULE:NAME")
    script = source.endswith(".py")
    # As when Python runs it, the code may import its neighbours.
    sys.path.append(str(Path(source).resolve().parent if script else Path.cwd()))
    try:
        function = (
            runpy.run_path(source).get(name) if script else getattr(pkgutil.resolve_name(source), name, None)
        )
    except Exception as error:
        raise ImportError(f"cannot load {source}: {type(error).__name__}: {error}") from error
    if not callable(function):
        raise ValueError(f"{source} has no function {name!r}; check the name after the colon")
    return label or name, function


def parse_insets(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> Insets:
    """Parse each ``[SCENE=]X,Y,SIDE``."""
    insets: Insets = {}
    for text in texts:
        if not (parts := re.fullmatch(r"(?:(.+)=)?(\d+), *(\d+), *(\d+)", text)):
            raise click.BadParameter(f"{text!r} is not of the form {param.metavar}")
        insets.setdefault(parts[1], []).append((int(parts[2]), int(parts[3]), int(parts[4])))
    if None in insets and len(insets) > 1:
        raise click.BadParameter("name a scene in every inset, or in none")
    return insets


def output_options(command: Command) -> Command:
    """Add the options that `check_outputs` and `finish` take, and those for the report's differences."""
    formats = click.Choice(["text", "csv", "markdown", "latex"])
    for option in reversed(
        [
            click.option("--difference-gain", default=4.0, help="The factor on the report's differences."),
            click.option("--format", type=formats, default="text", help="What to print."),
            click.option("--per-scene", is_flag=True, help="Add each scene. CSV and HTML always have them."),
            click.option("--sd/--no-sd", "deviations", default=True, help="Show the standard deviations."),
            click.option(
                "-o",
                "--output",
                "outputs",
                type=options.PATH,
                multiple=True,
                help="Also write an .html report, or a .csv, .md, .tex or .txt table. May be repeated.",
            ),
            options.overwrite,
            options.quiet,
        ]
    ):
        command = option(command)
    return command


def check_outputs(outputs: Sequence[Path], overwrite: bool, inputs: Sequence[Path] = ()) -> bool:
    """Raise now if an output could not be written, and tell whether one needs pictures."""
    from mfif.comparison.text import format_of

    formats = [format_of(path) for path in outputs]
    for path in outputs:
        io.check_output(path, inputs, overwrite=overwrite)
    return "html" in formats


def finish(
    table: "Comparison | Comparisons", outputs: Sequence[Path], format: str, per_scene: bool, deviations: bool
) -> None:
    """Write and print the tables, and then fail if any run did."""
    for path in outputs:
        table.save(path, per_scene, deviations)
    # As UTF-8, since the encoding of a Windows pipe has no arrows.
    click.echo(table.render(format, per_scene, deviations).encode(), nl=False)
    if any(part.problems for part in (table.values() if isinstance(table, dict) else [table])):
        raise click.exceptions.Exit(1)
