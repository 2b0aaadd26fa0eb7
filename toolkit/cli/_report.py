"""Telling the user what alignment did."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mfif.io import atomic_write

if TYPE_CHECKING:
    from mfif.core.report import FrameRecord


@contextlib.contextmanager
def without_notices() -> Iterator[None]:
    """Hold back the library's notices on single frames, which `tell` sums up in one line."""
    log = logging.getLogger("mfif.alignment")
    log.disabled = True
    try:
        yield
    finally:
        log.disabled = False


def tell(reports: Sequence[Sequence["FrameRecord"]], path: Path | None, quiet: bool) -> None:
    """Print one line on the stacks' corrections, if there were any, and save their records to `path`."""
    from mfif.core.report import report_json, summary

    if path:
        with atomic_write(path) as draft:
            draft.write_text(report_json(*reports), encoding="utf-8")
    if not quiet and (line := summary([record for report in reports for record in report])):
        click.echo(line, err=True)
