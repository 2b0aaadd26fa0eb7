"""`mfif compare`."""

import pkgutil
import runpy
import sys
from pathlib import Path
from typing import Any

import click

import mfif
from mfif import io
from mfif.cli import _options as options
from mfif.cli import _scoring as scoring


def _methods(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> list[Any]:
    """Parse each ``gff,lp``, ``all`` or ``ep:filter=guided,radius=4`` into names with options."""
    methods = []
    for text in texts:
        names, _, pairs = text.partition(":")
        settings = options.parse_settings(filter(None, pairs.split(",")))
        methods += [(name, settings) for name in (mfif.methods() if names == "all" else names.split(","))]
    return methods


def _function(text: str) -> Any:
    """Import ``FILE.py:NAME`` or ``MODULE:NAME``."""
    source, _, name = text.rpartition(":")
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
    return function


def _folder(text: str) -> tuple[str | None, Path]:
    """Parse ``FOLDER`` or ``LABEL=FOLDER``."""
    label, equals, path = text.partition("=")
    return (label, Path(path)) if equals and not Path(text).is_dir() else (None, Path(text))


@click.command()
@click.argument("folder", type=options.PATH)
@click.option(
    "-m",
    "--methods",
    "--method",
    "methods",
    metavar="NAME,...",
    multiple=True,
    callback=_methods,
    help="Built-in methods, 'all', or one with options: NAME:OPTION=VALUE,...  "
    "[default: all, unless --function or --fused is given]",
)
@click.option("--function", "functions", metavar="FILE.py:NAME", multiple=True, help="Your own method.")
@click.option(
    "--fused", metavar="[LABEL=]FOLDER", multiple=True, help="Fused images, named after the scenes."
)
@scoring.metrics
@scoring.colour
@scoring.data_range
@click.option(
    "--layout",
    type=click.Choice(["auto", "names", "parallel", "stacks"]),
    default="auto",
    help="Files like 01_a and 01_b, folders like source_1 and source_2, or a folder for each stack.",
)
@click.option(
    "--format", type=click.Choice(["text", "csv", "markdown", "latex"]), default="text", help="What to print."
)
@click.option("--per-scene", is_flag=True, help="Add each scene's values. CSV and HTML always have them.")
@click.option(
    "-o",
    "--output",
    "outputs",
    type=options.PATH,
    multiple=True,
    help="Also write an .html report, or a .csv, .md, .tex or .txt table. May be repeated.",
)
@options.overwrite
@options.quiet
def command(
    folder: Path,
    methods: list[Any],
    functions: tuple[str, ...],
    fused: tuple[str, ...],
    format: str,
    per_scene: bool,
    outputs: tuple[Path, ...],
    overwrite: bool,
    quiet: bool,
    **settings: Any,
) -> None:
    """Run fusion methods on the registered scenes in FOLDER, and score them side by side.

    A scene or method that fails is reported and the rest go on; the exit status is then 1.

    \b
    mfif compare lytro/ -o report.html -o table.tex
    mfif compare lytro/ -m ynet,gff -m ep:filter=guided --fused theirs/ --function mine.py:fuse
    """
    from mfif.comparison._contenders import labelled
    from mfif.comparison._result import format_of

    pictures = "html" in [format_of(path) for path in outputs]
    for path in outputs:
        io.check_output(path, overwrite=overwrite)
    entries: list[tuple[str | None, Any]] = [(None, method) for method in methods]
    entries += [(text.rpartition(":")[2], _function(text)) for text in functions]
    entries += map(_folder, fused)

    table = mfif.compare(
        folder, methods=labelled(entries) or None, pictures=pictures, progress=not quiet, **settings
    )
    for path in outputs:
        table.save(path, per_scene)
    # As UTF-8, since the encoding of a Windows pipe has no arrows.
    click.echo(table.render(format, per_scene).encode(), nl=False)
    if table.problems:
        raise click.exceptions.Exit(1)
