"""The HTML report: one page with no script, which fetches nothing."""

from __future__ import annotations

import base64
from collections.abc import Iterable
from html import escape
from importlib import resources
from typing import TYPE_CHECKING, Any

from mfif.comparison._tables import Table, notes, scores
from mfif.comparison._text import FORMAT_VERSION, printable
from mfif.comparison._views import CROP_COLOURS, DECISIONS, Gallery

if TYPE_CHECKING:
    from mfif.comparison._result import Comparison

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="mfif-format" content="{version}">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Fusion methods compared</title>
<style>{style}</style>
<h1>Fusion methods compared</h1>
{means}
<p class="note">{notes}</p>
{problems}
<nav>{links}</nav>
{scenes}
</html>
"""

_HINTS = {
    DECISIONS: "the frame that gave the most, from the first (purple) to the last (yellow)",
    **dict.fromkeys(CROP_COLOURS, "where the methods disagree most, enlarged"),
}


def _text(value: Any) -> str:
    return escape(printable(value))


def _table(table: Table) -> str:
    header, *rows = table.cells(_text, "<b>{}</b>")
    lines = ["".join(f"<th>{cell}</th>" for cell in header)]
    lines += ["".join(f"<td>{cell}</td>" for cell in row) for row in rows]
    return f'<div class="table"><table>{"".join(f"<tr>{line}</tr>" for line in lines)}</table></div>'


def _list(heading: str, items: Iterable[Any]) -> str:
    entries = "".join(f"<li>{_text(item)}</li>" for item in items)
    return entries and f'<div class="problems"><h3>{heading}</h3><ul>{entries}</ul></div>'


def _figure(label: str, file: bytes) -> str:
    kind = "png" if file.startswith(b"\x89PNG") else "jpeg"
    source = f"data:image/{kind};base64,{base64.b64encode(file).decode()}"
    return (
        f'<figure><img src="{source}" alt="{_text(label)}"><figcaption>{_text(label)}</figcaption></figure>'
    )


def _gallery(gallery: Gallery) -> str:
    return "\n".join(
        f'<details open><summary>{heading} <span class="note">{_HINTS.get(heading, "")}</span></summary>'
        f'<div class="{"crops" if heading in CROP_COLOURS else "pictures"}">'
        f"{''.join(_figure(*item) for item in pictures.items())}</div></details>"
        for heading, pictures in gallery.items()
    )


def html(comparison: Comparison) -> str:
    """Write the report."""
    links, sections = [], []
    for number, scene in enumerate(comparison.scenes):
        links.append(f'<a href="#scene-{number}">{_text(scene)}</a>')
        sections.append(
            f'<section id="scene-{number}"><h2>Scene {_text(scene)}</h2>'
            + _list("Problems", (problem for problem in comparison.problems if problem.scene == scene))
            + _table(scores(comparison, number))
            + _gallery(comparison.pictures.get(scene, {}))
            + "</section>"
        )
    return _PAGE.format(
        version=FORMAT_VERSION,
        style=resources.files("mfif.comparison").joinpath("report.css").read_text("utf-8"),
        means=_table(scores(comparison)),
        notes="<br>".join(map(_text, notes(comparison))),
        problems=_list("Problems", comparison.problems) + _list("Files in no scene", comparison.unmatched),
        links=" ".join(links),
        scenes="\n".join(sections),
    )
