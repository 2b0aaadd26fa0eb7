"""Arguments and options that several subcommands share, and their progress bar."""

import ast
import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

from mfif.io import MAX_PIXELS

PATH = click.Path(path_type=Path, readable=False)

sources = click.argument("sources", metavar="FILES...", nargs=-1, required=True)
overwrite = click.option("--overwrite", is_flag=True, help="Replace existing output. Inputs never are.")
max_pixels = click.option(
    "--max-pixels", type=click.IntRange(min=1), default=MAX_PIXELS, help="Refuse a larger image."
)
focus_axis = click.option(
    "--focus-axis", metavar="LETTER", help="The TIFF axis along which focus changes, if it is not Z."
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


def _parse_settings(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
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
    callback=_parse_settings,
    help="An option of the method, as in the library. May be repeated.",
)


@contextlib.contextmanager
def progress(total: int, unit: str, quiet: bool = False) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each step. A bar appears once the run has proved long."""
    # A log file gets a line now and then. A short run does not even pay for importing tqdm.
    delay, interval = (1, 0.1) if sys.stderr.isatty() else (5, 10)
    due = time.monotonic() + delay
    done, bar = 0, None

    def advance() -> None:
        nonlocal done, bar
        done = min(done + 1, total)
        if bar is not None:
            bar.update(done - bar.n)
        elif not quiet and time.monotonic() > due:
            from tqdm import tqdm

            bar = tqdm(total=total, initial=done, unit=unit, mininterval=interval)

    try:
        yield advance
    finally:
        if bar is not None:
            bar.close()
