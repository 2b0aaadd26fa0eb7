"""The HTML report: one page with no script, which fetches nothing."""

import base64
from collections.abc import Iterable, Iterator
from html import escape
from importlib import resources

from mfif.comparison._scores import Scores
from mfif.comparison._tables import Sets, Style, Table, main_tables, notes, significance_tables, values_table
from mfif.comparison.columns import ARROWS, Column
from mfif.comparison.text import TABLE_FORMAT, printable
from mfif.comparison.views import CROP_COLOURS, DECISIONS, Gallery

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="mfif-format" content="{version}">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title} compared</title>
<style>{style}</style>
<h1>{title} compared</h1>
{means}
<p class="note">{notes}</p>
{problems}
<nav>{links}</nav>
{scenes}
</html>
"""

_HINTS = {
    DECISIONS: "the frame that gave the most, from the first (purple) to the last (yellow)",
    **dict.fromkeys(CROP_COLOURS, "enlarged"),
}


def _text(value: object) -> str:
    return escape(printable(value))


def _heading(metric: Column) -> str:
    base, below, above, variant = metric.symbol
    name = base + (below and f"<sub>{below}</sub>") + (above and f"<sup>{above}</sup>")
    return (
        f'<span title="{metric.name}">{name}{variant and f" ({variant})"}</span> {ARROWS[metric.direction]}'
    )


_STYLE = Style(_text, ("{}", "<b>{}</b>", "<u>{}</u>"), ' <span class="note">± {}</span>', heading=_heading)


def _table(table: Table) -> str:
    header, *rows = table.cells(_STYLE)
    lines = ["".join(f"<th>{cell}</th>" for cell in header)]
    lines += ["".join(f"<td>{cell}</td>" for cell in row) for row in rows]
    return f'<div class="table"><table>{"".join(f"<tr>{line}</tr>" for line in lines)}</table></div>'


def _list(heading: str, items: Iterable[object]) -> str:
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


def _sections(name: str, scores: Scores) -> Iterator[tuple[str, str]]:
    """Yield the title and the content of each scene."""
    for number, scene in enumerate(scores.scenes):
        problems = _list("Problems", (problem for problem in scores.problems if problem.scene == scene))
        table = _table(values_table(scores, scores.metrics, number))
        yield _text(f"{name} {scene}".lstrip()), problems + table + _gallery(scores.pictures.get(scene, {}))


def html(sets: Sets) -> str:
    """Write the report."""
    sections = list(enumerate(section for item in sets.items() for section in _sections(*item)))
    problems = (f"{name} {problem}".lstrip() for name, scores in sets.items() for problem in scores.problems)
    unmatched = (path for scores in sets.values() for path in scores.unmatched)
    return _PAGE.format(
        version=TABLE_FORMAT,
        title="Filters" if all(scores.settings for scores in sets.values()) else "Fusion methods",
        style=resources.files("mfif.comparison").joinpath("report.css").read_text("utf-8"),
        means="\n".join(map(_table, [*main_tables(sets, False, True), *significance_tables(sets)])),
        notes="<br>".join(map(_text, notes(sets, "Bold", "an underline"))),
        problems=_list("Problems", problems) + _list("Files in no scene", unmatched),
        links=" ".join(f'<a href="#scene-{number}">{title}</a>' for number, (title, _) in sections),
        scenes="\n".join(
            f'<section id="scene-{number}"><h2>Scene {title}</h2>{content}</section>'
            for number, (title, content) in sections
        ),
    )
