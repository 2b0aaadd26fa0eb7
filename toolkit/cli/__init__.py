"""The `mfif` command. Subcommand `name` is `command` in module `_name`, imported only when it runs."""

import atexit
import functools
import gc
import importlib
import io
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import click

import mfif

COMMANDS = {
    "fuse": "Merge a focus stack into one sharp image.",
    "view": "Fuse and retouch a stack in napari.",
    "align": "Register the frames of a stack without fusing them.",
    "batch": "Fuse every stack under a folder, in parallel.",
    "filter": "Smooth an image and keep its edges.",
    "metrics": "Score a fused image.",
    "compare": "Compare fusion methods on a data set.",
    "compare-filters": "Compare edge-preserving filters on a set of images.",
    "train": "Train or fine-tune Y-Net or the restoration network.",
    "ablate": "Measure what Y-Net's edge-aware layers are worth.",
    "synthesize": "Write simulated pairs or stacks with their ground truth.",
    "demo": "Fuse a sample pair and save a picture of the result.",
    "info": "Report versions, the GPU and installation problems.",
}


@functools.cache
def _command(name: str) -> click.Command:
    """Import a subcommand, and with it NumPy."""
    # NumPy and SciPy read this on import. Each would start a spinning thread for every core of the host,
    # whatever this process's quota, and no command multiplies large matrices.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Numba's import makes objects that live to the end. Searching them for garbage, as they come and again
    # at exit, would take a third of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    return importlib.import_module(f"mfif.cli._{name.replace('-', '_')}").command


class _Commands(click.Group):
    def main(self, args: Sequence[str] | None = None, *rest: Any, **options: Any) -> Any:
        # On Windows Click would expand "IMG_*" itself, unsorted and with both raw and JPEG twins.
        if args is None and sys.platform == "win32":
            args = [os.path.expanduser(word) for word in sys.argv[1:]]  # noqa: PTH111  (Not all are paths.)
        return super().main(args, *rest, **{**options, "windows_expand_args": False})

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _command(cmd_name) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except (ValueError, TypeError, OSError, ImportError, MemoryError, RuntimeError) as error:
            if ctx.params["traceback"]:
                raise
            raise click.ClickException(" ".join(str(error).split()) or type(error).__name__) from error


class _CompileNotice(logging.Handler):
    """Says once why the first run is slow."""

    def emit(self, record: logging.LogRecord) -> None:
        click.echo("Compiling kernels for this processor. Later runs reuse them.", err=True)
        self.setLevel(logging.CRITICAL)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(mfif.__version__, prog_name="mfif")
@click.option("--traceback", is_flag=True, help="Show where an error was raised.")
def main(traceback: bool) -> None:
    """Merge photographs focused at different depths into one sharp image."""
    # On Windows a pipe has a legacy code page, which lacks most of Unicode.
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("mfif.compile")
    log.setLevel(logging.INFO)
    log.handlers = [_CompileNotice()]
    log.propagate = False
    # Decoders remark on harmless quirks of files. What does harm becomes an error that names the file.
    for decoder in ("imagecodecs", "tifffile", "PIL"):
        logging.getLogger(decoder).handlers = [logging.NullHandler()]
    warnings.filterwarnings("ignore", module=r"PIL\.")
