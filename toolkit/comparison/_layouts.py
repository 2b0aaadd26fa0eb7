"""The layouts that data sets come in, read from names alone."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Literal, TypeVar, cast

from mfif.comparison.scene import Scene
from mfif.io import StrPath, list_images, natural_key

Key = TypeVar("Key")
Value = TypeVar("Value")
Layout = Literal["auto", "names", "parallel", "stacks"]

_TRUTH = r"ground[-_ ]?truth|truth|gt|reference|full[-_ ]?clear|all[-_ ]?in[-_ ]?focus|aif"
_SIDE = "near|far|left|right"
# A role ends a file's name, after a separator or where digits and letters meet: 01_a, 01a, c_01_1, clock2.
_ROLE = re.compile(
    rf"(?P<scene>.*?)(?:^|[-_. ]+|(?<=\d)(?=\D)|(?<=\D)(?=\d))(?P<role>{_TRUTH}|{_SIDE}|[a-z]|\d+)",
    re.I | re.S,
)
# Folders called 1, 2 or image1, image2 are more often scenes than sources.
_SOURCE = re.compile(rf"(?:source|src|input)s?[-_ ]?(?:[a-z]|\d+)|(?:images?|img)?[-_ ]?[a-z]|{_SIDE}", re.I)


def find_scenes(
    folder: StrPath, layout: Layout = "auto", skip: Iterable[StrPath] = ()
) -> tuple[list[Scene], list[Path]]:
    """Read a data set's layout, without opening an image.

    Parameters
    ----------
    folder : path
    layout : {"auto", "names", "parallel", "stacks"}
        Files such as ``01_a`` and ``01_b``; folders such as ``source_1`` and ``source_2``; or a folder for
        each stack. By default the names decide.
    skip : paths
        Subfolders to leave out, such as those of fused images.

    Returns
    -------
    scenes : list of Scene
        In natural order.
    unmatched : list of Path
        The image files under `folder` that belong to no scene.
    """
    if layout not in ("auto", "names", "parallel", "stacks"):
        raise ValueError(f"layout is {layout!r}; pass 'auto', 'names', 'parallel' or 'stacks'")
    folder = as_folder(folder)
    files = list_images(folder)
    skipped = {Path(path).resolve() for path in skip}
    subfolders = [
        p for p in folder.iterdir() if p.is_dir() and p.name[0] != "." and p.resolve() not in skipped
    ]
    groups = {
        path.name: found for path in sorted(subfolders, key=natural_key) if (found := list_images(path))
    }
    truths = [path for name in list(groups) if _is_truth(name) for path in groups.pop(name)]

    scenes = []
    if layout == "parallel":
        scenes = _parallel(list(groups.values()))
    if layout == "auto":
        scenes = _parallel([paths for name, paths in groups.items() if _SOURCE.fullmatch(name)])
    if not scenes and layout in ("auto", "names"):
        scenes = _by_name(files)
    if not scenes and layout in ("auto", "stacks"):
        scenes = [_stack(name, paths) for name, paths in groups.items()]
    if not scenes and layout != "parallel" and len(files) > 1 and not any(_split(p)[0] for p in files):
        scenes = [_stack(folder.resolve().name, files)]
    if not scenes:
        seen = f"{files[0].name} has no partner" if files else "it holds no images"
        raise ValueError(
            f"found no scenes in {folder}: {seen}; name files like 01_a and 01_b, put them in folders like "
            "source_1 and source_2, or give each stack a folder"
        )

    truths += [path for path in files if _is_truth(_split(path)[1])]
    matched = match_files({path: path.stem for path in truths}, [scene.name for scene in scenes])
    scenes = [scene._replace(truth=scene.truth or matched.get(scene.name)) for scene in scenes]
    used = {path for scene in scenes for path in (*cast(list[Path], scene.sources), scene.truth)}
    left = (path for path in list_images(folder, recursive=True) if path not in used)
    unmatched = [path for path in left if path.parent.resolve() not in skipped]
    return sorted(scenes, key=lambda scene: natural_key(scene.name)), unmatched


def as_folder(path: StrPath) -> Path:
    """Return a path, or raise unless it is a folder."""
    if not Path(path).is_dir():
        raise NotADirectoryError(f"{path} is not a folder; name a folder of images")
    return Path(path)


def _is_truth(word: str) -> bool:
    return bool(re.fullmatch(_TRUTH, word, re.I))


def _split(path: Path) -> tuple[str, str]:
    """Return the scene and the role in a file's name. The role is empty if there is none."""
    parts = _ROLE.fullmatch(path.stem)
    return (parts["scene"], parts["role"].lower()) if parts else (path.stem, "")


def _unique(pairs: Iterable[tuple[Key, Value]]) -> dict[Key, Value]:
    """Return a dict of the keys that occur once. Choosing among several could score the wrong file."""
    values = defaultdict(list)
    for key, value in pairs:
        values[key].append(value)
    return {key: found[0] for key, found in values.items() if len(found) == 1}


def _by_name(files: list[Path]) -> list[Scene]:
    roles: dict[str, dict[str, Path]] = defaultdict(dict)
    for (scene, role), path in _unique((_split(path), path) for path in files).items():
        if scene and role and not _is_truth(role):
            roles[scene][role] = path
    if len(roles) > 1 and all(map(_SOURCE.fullmatch, roles)) and {"a", "b"} <= {n[-1].lower() for n in roles}:
        # A_01 and B_01 have the role in front.
        numbers = (n for n in next(iter(roles.values())) if n.isdecimal())
        turned = [
            Scene(n, [r[n] for r in roles.values()]) for n in numbers if all(n in r for r in roles.values())
        ]
        if turned:
            return turned

    scenes = []
    for scene, paths in roles.items():
        # Letters count only while they follow on from "a": 01_f is somebody's result.
        letters = "abcdefghijklmnopqrstuvwxyz"
        run = next((letters[:i] for i, letter in enumerate(letters) if letter not in paths), letters)
        kinds = (
            [paths[letter] for letter in run],
            [path for role, path in paths.items() if re.fullmatch(_SIDE, role)],
            # Beside lytro-01-A, lytro-01 is a result too, and no frame of a scene called "lytro".
            [path for role, path in paths.items() if role.isdecimal() and path.stem not in roles],
        )
        scenes += [Scene(scene, sources) for sources in kinds if len(sources) > 1][:1]
    return scenes


def _parallel(folders: list[list[Path]]) -> list[Scene]:
    if len(folders) < 2 or {"a", "b"} <= {path.stem.lower() for path in folders[0]}:
        return []
    for key in (lambda path: path.stem), (lambda path: _split(path)[0]):
        found = [_unique((key(path), path) for path in paths) for paths in folders]
        if names := [name for name in found[0] if name and all(name in other for other in found)]:
            return [Scene(name, [paths[name] for paths in found]) for name in names]
    return []


def _stack(name: str, paths: list[Path]) -> Scene:
    truths = [path for path in paths if _is_truth(_split(path)[1])]
    return Scene(
        name, [path for path in paths if path not in truths], truths[0] if len(truths) == 1 else None
    )


def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lstrip("0") or "0" for word in re.findall(r"[^\W_]+", name.casefold()))


def _numbers(name: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", name)))


def match_files(files: Mapping[Path, str], scenes: Collection[str]) -> dict[str, Path]:
    """Pair scenes with the files whose given stem is their name, or else holds it, or has its numbers."""
    exact = set(scenes)
    by_words = _unique((_words(name), name) for name in scenes)
    by_numbers = _unique((_numbers(name), name) for name in scenes if _numbers(name))

    def likely(stem: str) -> str | None:
        words = _words(stem)
        for length in range(len(words), 0, -1):
            runs = {words[i : i + length] for i in range(len(words) - length + 1)}
            if held := runs & by_words.keys():
                return by_words[held.pop()] if len(held) == 1 else None
        return by_numbers.get(_numbers(stem))

    found = _unique(
        (name, path) for path, stem in files.items() if stem not in exact and (name := likely(stem))
    )
    return found | _unique((stem, path) for path, stem in files.items() if stem in exact)
