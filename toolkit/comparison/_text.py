"""Users' text, made to stay text in a terminal, a spreadsheet, Markdown and LaTeX; and the tables' stamp."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import mfif
from mfif.metrics._levels import COLOUR_RULES

FORMAT_VERSION = 1

_LATEX = {
    **{char: "\\" + char for char in "#$%&_{}"},
    **{char: f"{{{char}}}" for char in "[]*-`"},  # They would join a preceding \\, or form a ligature.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def stamp(colour: str) -> dict[str, Any]:
    """Return what a reader needs to reproduce a stored table."""
    return {"colour": colour, "mfif": mfif.__version__, "format": FORMAT_VERSION}


def stamp_line(colour: str) -> str:
    """Return `stamp` as a sentence."""
    return f"mfif {mfif.__version__}, table format {FORMAT_VERSION}; {COLOUR_RULES[colour]}."


def printable(text: Any) -> str:
    """Spell out control characters, and the bytes of a file name that are not UTF-8."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def for_markdown(text: str) -> str:
    """Escape Markdown and the HTML that it may hold. An underscore within a word is plain already."""
    return re.sub(r"[\\`*\[\]<>|&~$#@:]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def for_latex(text: str) -> str:
    """Escape LaTeX."""
    return "".join(_LATEX.get(char, char) for char in printable(text))


def as_csv(rows: Iterable[Iterable[Any]]) -> str:
    """Return CSV in which no text is a formula, and NaN is an empty cell."""

    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return re.sub(r"^(?=\s*[-+=@])", "'", printable(value))
        return value if value == value else ""

    buffer = io.StringIO()
    # Quotes keep a name with a semicolon whole where spreadsheets split on those.
    csv.writer(buffer, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC).writerows(
        map(cell, r) for r in rows
    )
    return buffer.getvalue()


def as_columns(rows: Sequence[Sequence[str]], align: str) -> str:
    """Line cells up for a terminal. `align` has a "<" or ">" for each column."""

    def width(cell: str) -> int:
        return sum(
            1 + (unicodedata.east_asian_width(c) in "WF") - bool(unicodedata.combining(c)) for c in cell
        )

    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    lines = (
        [
            f"{cell:{side}{room + len(cell) - width(cell)}}"
            for cell, side, room in zip(row, align, widths, strict=True)
        ]
        for row in cells
    )
    return "".join("  ".join(line).rstrip() + "\n" for line in lines)
