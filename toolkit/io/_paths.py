"""Which files a folder, a pattern or a list of names stands for, and in what order."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from mfif.io._fields import PLANE, TIME, Field, plane_folders
from mfif.io._order import in_order, natural_key
from mfif.io._readers import SUFFIXES, VIDEO_SUFFIXES, is_raw, is_zarr

StrPath = str | os.PathLike[str]

# AVIF cannot be read, but to pass over it would drop frames in silence.
_HEIF_SUFFIXES = frozenset({".avif", ".heic", ".heif", ".hif"})
SIDECAR_SUFFIXES = frozenset(
    {".aae", ".cos", ".csv", ".db", ".dop", ".ini", ".json", ".log", ".md", ".on1", ".pp3", ".thm", ".txt"}
    | {".xml", ".xmp"}
)


def is_path(value: object) -> bool:
    """Tell whether `value` is the name of a file or folder."""
    return isinstance(value, str | os.PathLike)


def as_names(sources: StrPath | Iterable[StrPath]) -> list[str]:
    """Return one path, or several, as a list of strings."""
    return [os.fspath(name) for name in ([sources] if isinstance(sources, str | os.PathLike) else sources)]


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


def list_videos(folder: Path) -> list[Path]:
    """Return a folder's video files in natural order, without those of Live Photos."""
    paths = [path for path in folder.iterdir() if path.name[0] != "."]
    stills = {path.stem for path in paths if path.suffix.lower() in SUFFIXES}
    videos = [path for path in paths if path.suffix.lower() in VIDEO_SUFFIXES and path.stem not in stills]
    return sorted(filter(Path.is_file, videos), key=natural_key)


def find_images(sources: StrPath | Iterable[StrPath]) -> list[Path]:
    """Return the image files that names of files, folders and glob patterns stand for.

    Files keep the order given, unless that is the alphabetical order in which a shell expands a pattern.
    Then they are put in natural order, like the files of a folder.
    """
    names = as_names(sources)
    # `folder/*` in a shell names the sidecars too.
    pictures = [name for name in names if Path(name).suffix.lower() not in SIDECAR_SUFFIXES]
    names = pictures if len(pictures) > 1 else names
    if _from_shell(names):
        given = {Path(name): name for name in names}
        names = [given[path] for path in in_order(map(Path, names))]
    return [path for name in names for path in _expand(name)]


def is_hand_picked(names: list[str]) -> bool:
    """Tell whether names are files in an order of the user's own, and not what a pattern stands for."""
    return not _from_shell(names) or (len(names) > 1 and any(Path(name).is_dir() for name in names))


def list_planes(folder: Path, plane_number: re.Pattern[str] | None = None) -> tuple[list[Path], list[Path]]:
    """Return a folder's images, with those in its folders of one plane each, and its other subfolders."""
    inner = [path for path in folder.iterdir() if path.is_dir() and not path.name.startswith(".")]
    planes = plane_folders(inner, Field((plane_number,)) if plane_number else PLANE)
    nested = [
        image for path in sorted(planes, key=natural_key) for image in list_images(path, recursive=True)
    ]
    return list_images(folder) + nested, [path for path in inner if path not in planes]


def _from_shell(names: list[str]) -> bool:
    return names in (sorted(names), sorted(names, key=_dictionary_key))


def _dictionary_key(name: str) -> str:
    """Sort as a shell does in most locales."""
    return "".join(filter(str.isalnum, name.casefold()))


def _expand(name: str) -> list[Path]:
    path = Path(name)
    if path.is_dir() and not is_zarr(path):
        found, inner = list_planes(path)
        for folder in sorted(inner, key=natural_key):  # ImageXpress puts the planes in TimePoint_1.
            if not found[:1] or found[0].parent != path:
                found += [] if TIME.split(folder.name)[1] else list_planes(folder)[0]
        found = found or list_videos(path)
    elif path.exists() or glob.escape(name) == name:
        return [path]
    else:
        matches = sorted(map(Path, glob.glob(_any_case(name), recursive=True)))  # noqa: PTH207
        found = _images_among(matches) or [p for p in matches if p.suffix.lower() in VIDEO_SUFFIXES]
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
    return in_order(p for p in images if p not in originals or p.with_suffix("") not in developed)
