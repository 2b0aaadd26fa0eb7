"""Somebody else's fused images: a whole folder, or the files in one that fit a pattern."""

import dataclasses
import re
from collections.abc import Collection
from pathlib import Path

from mfif.comparison._layouts import as_folder, match_files
from mfif.io import StrPath, list_images, natural_key

METHOD = "{method}"
_WILDCARDS = {"*": ".*?", "?": ".", METHOD: r"(?P<method>[^\W\d_].*?)"}  # A method begins with a letter.


@dataclasses.dataclass(frozen=True)
class Results:
    """The fused images of one method."""

    folder: Path
    pattern: str = "*"
    method: str | None = None
    """What ``{method}`` in the pattern stands for."""

    def __str__(self) -> str:
        return str(self.folder if self.pattern == "*" else self.folder / self._own_pattern)

    @property
    def _own_pattern(self) -> str:
        return self.pattern.replace(METHOD, self.method or METHOD)

    @property
    def label(self) -> str:
        """The method's name, or else the pattern's last fixed words, or else the folder's name."""
        parts = (part.strip("-_. ") for part in re.split(r"[*?]", Path(self.pattern).stem))
        return self.method or [self.folder.absolute().name, *filter(None, parts)][-1]

    def match(self, scenes: Collection[str]) -> tuple[dict[str, Path], list[Path]]:
        """Return the file for each scene, and the files that fit the pattern but no scene."""
        # The method's name may hold digits, which must not pass for those of a scene.
        fixed = self.method or re.split(r"[*?]", Path(self.pattern).stem)[-1]
        stems = {
            path: "".join(path.stem.rsplit(fixed, 1)).strip("-_. ") if fixed else path.stem
            for path, method in self.files().items()
            if method == self.method
        }
        found = match_files(stems, scenes)
        return found, [path for path in stems if path not in found.values()]

    def files(self) -> dict[Path, str | None]:
        """Return the images that fit the pattern, each with what ``{method}`` stands for in its name."""
        parts = re.split(f"({'|'.join(map(re.escape, _WILDCARDS))})", self.pattern)
        pattern = re.compile("".join(_WILDCARDS.get(part) or re.escape(part) for part in parts), re.S)
        fits = ((path, pattern.fullmatch(path.name)) for path in list_images(as_folder(self.folder)))
        return {path: fit.groupdict().get("method") for path, fit in fits if fit}


def is_pattern(path: StrPath) -> bool:
    """Tell whether a path ends in a pattern. A folder of that very name wins."""
    return any(wildcard in Path(path).name for wildcard in _WILDCARDS) and not Path(path).is_dir()


def labelled_results(label: str | None, path: StrPath) -> list[tuple[str | None, Results]]:
    """Return the results of each method that a folder or a pattern stands for, with `label` in front."""
    if not is_pattern(path):
        return [(label, Results(Path(path)))]
    results = Results(Path(path).parent, Path(path).name)
    if METHOD not in results.pattern:
        return [(label, results)]
    if results.pattern.count(METHOD) > 1:
        raise ValueError(f"{path} has {METHOD} more than once; put * in place of the others")
    if not (methods := sorted({method for method in results.files().values() if method}, key=natural_key)):
        raise ValueError(f"no image fits {path}; use * for the scene, as in c_*_{METHOD}.tif")
    return [(label and f"{label} {name}", dataclasses.replace(results, method=name)) for name in methods]
