"""`mfif view`."""

import click

from mfif.cli import _options as options


@click.command()
@click.argument("sources", metavar="[FILES]...", nargs=-1)
@options.focus_axis
@options.max_pixels
def command(sources: tuple[str, ...], focus_axis: str | None, max_pixels: int) -> None:
    """Open a focus stack in napari, to fuse it, look into the result and retouch it.

    FILES are as for `mfif fuse`. This needs the napari extra.
    """
    from mfif.napari import view

    view(sources, focus_axis=focus_axis, max_pixels=max_pixels)
    import napari

    napari.run()
