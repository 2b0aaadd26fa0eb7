"""Which files a folder, a pattern or a list of names stands for, and in what order."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mfif.io._readers import SUFFIXES, is_raw, is_zarr

StrPath = str | os.PathLike[str]

# These cannot be read, but to pass over them would drop frames in silence.
_HEIF_SUFFIXES = frozenset({".avif", ".heic", ".heif"})
SIDECAR_SUFFIXES = frozenset(
    {".aae", ".cos", ".csv", ".db", ".dop", ".ini", ".json", ".log", ".md", ".on1", ".pp3", ".thm", ".txt"}
    | {".xml", ".xmp"}
)
PLANE_NUMBER = re.compile(r"(?i)(?<![a-z])(?:z|zstep|plane)[-_ ]?\d+(?:\.\d+)?|(?<=c\d\df\d\d)p\d+")
"""The last form is that of Opera and Operetta plate readers: ``r01c01f01p07``."""
_NUMBER = re.compile(r"\d\d(?:[-_.:]\d\d){2}(?!\d)|\d+(?:[.,]\d+)?")  # A time of day is one number.


def is_path(value: object) -> bool:
    """Tell whether `value` is the name of a file or folder."""
    return isinstance(value, str | os.PathLike)


def as_names(sources: Any) -> list[str]:
    """Return one path, or several, as a list of strings."""
    return [os.fspath(name) for name in ([sources] if is_path(sources) else sources)]


def natural_key(path: StrPath) -> tuple[list[str | int], str]:
    """Return a sort key that ignores letter case and puts ``z2`` before ``z10``."""
    text = os.fspath(path)
    parts = re.split(r"(\d+)", text.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], text


def list_images(folder: StrPath, *, recursive: bool = False) -> list[Path]:
    """Return a folder's image files in natural order, without sidecars and hidden files.

    Where a camera saved a shot both raw and developed, only the developed file is listed.
    """
    found = []
    for path in Path(folder).iterdir():
        if recursive and path.is_dir() and not path.is_symlink() and not path.name.startswith("."):
            found += list_images(path, recursive=True)
        else:
            found.append(path)
    return _images_among(found)


def find_images(sources: StrPath | Iterable[StrPath]) -> list[Path]:
    """Return the image files that names of files, folders and glob patterns stand for.

    Files keep the order given, unless that is the alphabetical order in which a shell expands a pattern.
    Then they are put in natural order, like the files of a folder.
    """
    names = as_names(sources)
    # `folder/*` in a shell names the sidecars too.
    pictures = [name for name in names if Path(name).suffix.lower() not in SIDECAR_SUFFIXES]
    names = pictures if len(pictures) > 1 else names
    if names in (sorted(names), sorted(names, key=_dictionary_key)):
        names.sort(key=natural_key)
    return [path for name in names for path in _expand(name)]


def group_by_name(paths: list[Path], plane_number: re.Pattern[str] = PLANE_NUMBER) -> dict[str, list[Path]]:
    """Split a folder's files into stacks whose names differ only in a plane number, as in ``A01_z3_ch1``.

    The keys are the names without that number. Files that have none go under ``""``, and so do all if the
    names tell no stacks apart.
    """
    groups: dict[str, list[Path]] = {}
    for path in paths:
        rest, found = plane_number.subn("", path.stem)
        label = re.sub(r"([-_ ])[-_ ]+", r"\1", rest.removesuffix(".ome")).strip("-_ .")
        groups.setdefault(label if found else "", []).append(path)
    sizes = [len(group) for label, group in groups.items() if label]
    return groups if len(sizes) > 1 and max(sizes) > 1 else {"": paths} if paths else {}


def restarting_number(paths: list[Path]) -> tuple[Path, Path] | None:
    """Return the first files of two series, if a number in the names starts anew, as in several stacks."""
    series: dict[tuple[int, str, str], dict[str, Path]] = {}
    for path in paths:
        for place, number in enumerate(_NUMBER.finditer(path.stem)):
            rest = place, path.stem[: number.start()], path.stem[number.end() :]
            series.setdefault(rest, {})[number[0]] = path
    starts: dict[tuple[Any, ...], Path] = {}
    for (place, _, _), files in series.items():
        if len(files) > 1:
            first, second, *_ = files
            if (other := starts.setdefault((place, first, second), files[first])) != files[first]:
                return other, files[first]
    return None


def _dictionary_key(name: str) -> str:
    """Sort as a shell does in most locales."""
    return "".join(filter(str.isalnum, name.casefold()))


def _expand(name: str) -> list[Path]:
    path = Path(name)
    if path.is_dir() and not is_zarr(path):
        found = list_images(path)
    elif path.exists() or glob.escape(name) == name:
        return [path]
    else:
        found = _images_among(map(Path, glob.glob(_any_case(name), recursive=True)))  # noqa: PTH207
    if not found:
        nested = path.is_dir() and any(inner.is_dir() for inner in path.iterdir())
        remedy = "; name one of its subfolders, or fuse them all with mfif batch" if nested else ""
        raise FileNotFoundError(f"found no JPEG, PNG, TIFF or camera raw files in {name}{remedy}")
    return found


def _any_case(pattern: str) -> str:
    """Make the file-name part of a pattern match both letter cases, and an existing folder only itself."""
    folder, name = os.path.split(pattern)
    name = re.sub(r"\[.*?\]|([A-Za-z])", lambda m: f"[{m[1]}{m[1].swapcase()}]" if m[1] else m[0], name)
    return str(Path(glob.escape(folder) if Path(folder).is_dir() else folder, name))


def _images_among(paths: Iterable[Path]) -> list[Path]:
    images = [p for p in paths if p.suffix.lower() in SUFFIXES | _HEIF_SUFFIXES]
    images = [p for p in images if p.name[0] != "." and not p.is_dir()]
    originals = {path for path in images if is_raw(path) or path.suffix.lower() in _HEIF_SUFFIXES}
    developed = {path.with_suffix("") for path in images if path not in originals}
    return sorted(
        (p for p in images if p not in originals or p.with_suffix("") not in developed), key=natural_key
    )
