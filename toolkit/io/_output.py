"""Output that appears whole or not at all, and never in place of an input."""

import contextlib
import itertools
import os
import shutil
import signal
import stat
import threading
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from types import FrameType

from mfif.io._paths import StrPath

# What `kill`, a job scheduler and a closed terminal send. Windows has no SIGHUP.
_STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


def check_output(path: StrPath, inputs: Iterable[StrPath] = (), *, overwrite: bool = False) -> None:
    """Raise unless `path` may be written. Call it before any long work.

    None of `inputs` may be replaced, under any name, and another file only with `overwrite`.
    """
    path = Path(path)
    if path.exists():
        if not path.is_file():
            raise FileExistsError(f"{path} is a folder or a device; name a file to write")
        if any(Path(source).exists() and path.samefile(source) for source in inputs):
            raise FileExistsError(f"{path} is an input, and is never overwritten; choose another name")
        if not overwrite:
            raise FileExistsError(f"{path} exists; choose another name, or pass --overwrite to replace it")
    folder = path.resolve().parent
    if not folder.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}; create it first")
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"cannot write {path}: its folder is read-only; choose another")


def check_distinct(paths: Collection[Path]) -> None:
    """Raise if two outputs would be one file, or one would be lost when a folder around it is written."""
    for inner, outer in itertools.permutations(paths, 2):
        if outer.resolve() in inner.resolve().parents:
            raise ValueError(f"{inner} lies within {outer}, which is written anew; choose another place")
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError(f"two of {', '.join(map(str, paths))} are one file; give each its own name")


@contextlib.contextmanager
def cleaning_up_on_signals() -> Iterator[None]:
    """Let SIGTERM and SIGHUP end the process only after the block's ``finally`` clauses have run.

    A signal that the program handles or ignores is left alone. Only the main thread receives signals.
    """
    received = []

    def unwind(number: int, frame: FrameType | None) -> None:
        received.append(number)
        if len(received) == 1:  # A second one must not interrupt the cleaning.
            raise SystemExit(128 + number)

    main = threading.current_thread() is threading.main_thread()
    taken = [number for number in _STOP_SIGNALS if main and signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in taken:
            signal.signal(number, unwind)
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


@contextlib.contextmanager
def atomic_write(path: StrPath) -> Iterator[Path]:
    """Yield a hidden name to write to, which becomes `path` if the block ends well and is removed if not.

    The name lies in the same folder and has the same suffix.
    """
    target = Path(path).resolve()
    draft = target.with_name(_draft_name(Path(path)))
    with cleaning_up_on_signals():
        try:
            yield draft
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            draft.replace(target)
        except OSError as error:
            if (
                error.filename not in (None, draft, str(draft)) or error.__cause__
            ):  # It is about another file.
                raise
            cause = error.strerror or f"{error}; is the disk full?"  # NumPy tells only of a short write.
            raise type(error)(f"cannot write {path}: {cause}") from error
        finally:
            draft.unlink(missing_ok=True)


@contextlib.contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Do as `atomic_write` does, for a folder such as a Zarr store."""
    target = path.resolve()
    drafts = target.with_name(_draft_name(path))
    with cleaning_up_on_signals():
        try:
            yield drafts / "new"
            if target.exists():  # A folder cannot be renamed over another.
                target.rename(drafts / "old")
            (drafts / "new").rename(target)
        finally:
            shutil.rmtree(drafts, ignore_errors=True)


def remove_drafts(paths: Collection[Path]) -> None:
    """Remove what killed processes left behind while they wrote `paths`."""
    targets = {path.with_name(_tail(path)) for path in paths}
    for folder in {path.parent for path in paths}:
        for draft in folder.glob(".mfif-*-*"):
            if folder / draft.name.split("-", 2)[2] not in targets:
                continue
            if draft.is_dir():
                shutil.rmtree(draft, ignore_errors=True)
            else:
                draft.unlink(missing_ok=True)


def _draft_name(path: Path) -> str:
    return f".mfif-{os.urandom(6).hex()}-{_tail(path)}"


def _tail(path: Path) -> str:
    return path.name[-50:]  # Even at four bytes a letter, a draft's name stays within 255.
