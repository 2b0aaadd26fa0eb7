"""`mfif filter`: a subcommand for each filter, made from its signature and its docstring."""

import functools
import inspect
import typing
from pathlib import Path
from typing import Any, Literal

import click
import docstring_parser
import numpy as np

from mfif import filters
from mfif.cli import _options as options
from mfif.io import check_format, check_output, imwrite, read_image

_SHARED = "image", "channel_axis", "device"


def _prose(text: str | None) -> str:
    return (text or "").replace("`", "")


def _option(parameter: inspect.Parameter, description: str | None) -> click.Option:
    """Return the option for one of a filter's own parameters."""
    kind, *others = typing.get_args(parameter.annotation) or [parameter.annotation]
    if typing.get_origin(parameter.annotation) is Literal:
        kind = click.Choice([kind, *others])
    option = functools.partial(
        click.Option,
        [f"--{parameter.name.replace('_', '-')}"],
        type=options.PATH if parameter.name == "guide" else kind,
        help=_prose(description),
    )
    return (
        option(required=True) if parameter.default is parameter.empty else option(default=parameter.default)
    )


def _subcommand(name: str) -> click.Command:
    function = getattr(filters, name)
    docstring = docstring_parser.parse(function.__doc__, docstring_parser.Style.NUMPYDOC)
    described = {entry.arg_name: entry.description for entry in docstring.params}

    @click.command(name, help=_prose(docstring.description))
    @click.argument("source", metavar="FILE", type=options.PATH)
    @options.output("The filtered image: .tif, .png or .jpg.")
    @options.device
    @options.quality
    @options.max_pixels
    @options.overwrite
    def run(
        source: Path, output: Path, quality: int, max_pixels: int, overwrite: bool, **settings: Any
    ) -> None:
        guide = settings.get("guide")
        check_output(output, filter(None, (source, guide)), overwrite=overwrite)
        image, metadata = read_image(source, max_pixels=max_pixels)
        check_format(output, image.shape, metadata)
        if guide:
            settings["guide"] = read_image(guide, alpha=False, max_pixels=max_pixels)[0]
        if metadata.alpha:  # Opacity is no colour: it is neither smoothed nor searched for edges.
            result = np.dstack([function(image[..., :-1], **settings), image[..., -1]])
        else:
            result = function(image, **settings)
        imwrite(output, result, metadata, quality=quality)

    parameters = inspect.signature(function).parameters.values()
    run.params[2:2] = [_option(own, described.get(own.name)) for own in parameters if own.name not in _SHARED]
    return run


class _Filters(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return dir(filters)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        name = cmd_name.replace("-", "_")
        if name not in dir(filters):
            ctx.fail(f"{cmd_name!r} is not a filter; name one of {', '.join(dir(filters))} before the file")
        return _subcommand(name)


@click.group(cls=_Filters, subcommand_metavar="NAME FILE -o OUTPUT [OPTIONS]", options_metavar="")
def command() -> None:
    """Smooth an image and keep its edges.

    `mfif filter NAME --help` lists a filter's options. The result keeps the image's bit depth, transparency,
    colour profile and EXIF tags where its format can.
    """
