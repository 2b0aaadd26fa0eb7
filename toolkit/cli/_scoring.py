"""The options that `mfif metrics` and `mfif compare` share."""

import click


def _metric_names(
    ctx: click.Context, param: click.Parameter, given: tuple[str, ...]
) -> str | list[str] | None:
    names = [name for text in given for name in text.replace(",", " ").split()]
    return "all" if "all" in names else names or None


metrics = click.option(
    "--metrics",
    "--metric",
    "metrics",
    metavar="NAME,...",
    multiple=True,
    callback=_metric_names,
    help="Full names, or 'all'. `mfif metrics --list` shows them.",
)
colour = click.option(
    "--colour",
    "--color",
    "colour",
    type=click.Choice(["grey", "channels"]),
    default="grey",
    help="Score colour as 8-bit grey, or average the channels' scores.",
)
data_range = click.option(
    "--data-range",
    type=float,
    help="The value of white in images of more than 8 bits, such as 65535 or 4095.",
)
