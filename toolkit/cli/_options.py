"""Arguments and options that several subcommands share, and their progress bar."""

import ast
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from mfif.core.progress import progress as progress
from mfif.io import MAX_PIXELS

PATH = click.Path(path_type=Path, readable=False)

sources = click.argument("sources", metavar="FILES...", nargs=-1, required=True)
overwrite = click.option("--overwrite", is_flag=True, help="Replace existing output. Inputs never are.")
max_pixels = click.option(
    "--max-pixels", type=click.IntRange(min=1), default=MAX_PIXELS, help="Refuse a larger image."
)
focus_axis = click.option(
    "--focus-axis",
    "--axes",
    "focus_axis",
    metavar="LETTERS",
    help="The file's axis along which focus changes, if it is not Z. Or all its axes, such as ZCYX.",
)
device = click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu", help="Where to compute.")
reference = click.option(
    "--reference", type=int, help="The frame to align to, counted from 0.  [default: the middle one]"
)
crop = click.option("--crop", is_flag=True, help="Keep only the area that every frame covers.")
quality = click.option("--quality", type=click.IntRange(1, 100), default=95, help="Of JPEG output.")
quiet = click.option("-q", "--quiet", is_flag=True, help="Show no progress.")


def output(help: str) -> Callable[..., Any]:
    """Return the required ``-o`` option."""
    return click.option("-o", "--output", type=PATH, required=True, help=help)


def parse_settings(pairs: Iterable[str]) -> dict[str, Any]:
    """Turn each ``NAME=VALUE`` into a keyword argument."""
    parsed = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} is not of the form NAME=VALUE")
        try:
            value = ast.literal_eval(text.title() if text in ("true", "false", "none") else text)
        except (ValueError, SyntaxError):
            value = text
        parsed[name.replace("-", "_")] = value
    return parsed


settings = click.option(
    "-s",
    "--set",
    "settings",
    metavar="NAME=VALUE",
    multiple=True,
    callback=lambda ctx, param, pairs: parse_settings(pairs),
    help="An option of the method, as in the library. May be repeated.",
)
