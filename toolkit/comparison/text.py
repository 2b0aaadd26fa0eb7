"""Users' text, made to stay text in a terminal, a spreadsheet, Markdown and LaTeX; and the tables' stamp."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

import mfif
from mfif.metrics.levels import COLOUR_RULES

SCORE_FORMAT = 1
"""The version of what `mfif metrics` prints."""
TABLE_FORMAT = 2
"""The version of a comparison's tables. 2 added kinds of row to the CSV, and the column of data sets."""

FORMATS = {".txt": "text", ".csv": "csv", ".md": "markdown", ".tex": "latex", ".html": "html"}
_FORMULA = r"(?=\s*[-+=@])"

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


def format_of(path: Path) -> str:
    """Return the format that a file's suffix stands for."""
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"cannot tell what to write to {path}; end its name with {', '.join(FORMATS)}")
    return FORMATS[path.suffix.lower()]


def stamp(colour: str, format: int = SCORE_FORMAT, version: str = mfif.__version__) -> dict[str, object]:
    """Return what a reader needs to reproduce a stored table."""
    return {"colour": colour, "mfif": version, "format": format}


def stamp_line(colour: str, format: int = SCORE_FORMAT, version: str = mfif.__version__) -> str:
    """Return `stamp` as a sentence."""
    return f"mfif {version}, table format {format}; {COLOUR_RULES[colour]}."


def printable(text: object) -> str:
    """Spell out control characters, and the bytes of a file name that are not UTF-8."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def for_markdown(text: str) -> str:
    """Escape Markdown and the HTML that it may hold. An underscore within a word is plain already."""
    return re.sub(r"[\\`*\[\]<>|&~$#@]|:(?! )|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def for_latex(text: str) -> str:
    """Escape LaTeX."""
    return "".join(_LATEX.get(char, char) for char in printable(text))


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    """Return CSV in which no text is a formula, and NaN is an empty cell."""

    def cell(value: object) -> object:
        if isinstance(value, str):
            return re.sub(f"^{_FORMULA}", "'", printable(value))
        return value if value == value else ""

    buffer = io.StringIO()
    # Quotes keep a name with a semicolon whole where spreadsheets split on those.
    csv.writer(buffer, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC).writerows(
        map(cell, r) for r in rows
    )
    return buffer.getvalue()


def from_cell(text: str) -> str:
    """Undo the apostrophe that `as_csv` puts before a formula."""
    return re.sub(f"^'{_FORMULA}", "", text)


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
