"""Telling whether a stack's results are already there, whole and up to date."""

import dataclasses
import os
import sys
from pathlib import Path
from typing import Literal, NamedTuple

from mfif.io import FUSED, MAP, READ_ERRORS, read_header
from mfif.jobs._job import Job
from mfif.jobs._record import Record


class Outcome(NamedTuple):
    """What became of one stack."""

    name: str
    """The path of its result within the output folder, without the suffix."""
    status: Literal["fused", "skipped", "ignored", "failed"]
    message: str = ""
    seconds: float = 0.0


def resumed(name: str, job: Job) -> Outcome | Job:
    """Skip a finished job, and let an interrupted one replace the files that it had written."""
    existing = [path for path in job.paths if os.path.exists(path)]  # noqa: PTH110  (It never raises.)
    if job.overwrite or not existing:
        return job
    tags = [_software(path) for path in existing]
    remedy = "choose another folder, or pass --overwrite"
    for path, tag in zip(existing, tags, strict=True):
        if not tag.startswith((FUSED, MAP)):
            return Outcome(name, "failed", f"{path} exists, and is damaged or not mfif's; {remedy}")
    damaged = not all(map(_is_whole, existing))
    records, wanted = [Record.in_tag(tag) for tag in tags], job.record or job.make_record()
    if records[0] is None and not damaged and existing[0] == job.output:
        cause = "mfif 0.1.0 made its result, and kept no record of the frames"
        return Outcome(name, "skipped", f"{cause}; --overwrite fuses it again")
    if existing[0] == job.output and records[0] and records[0].recipe != wanted.recipe:
        return Outcome(name, "failed", f"{job.output} was made with other options or frames; {remedy}")
    # Frames whose times alone have changed were copied, or edited where the record has no sample.
    if damaged or existing != job.paths or any(record != wanted for record in records):
        return dataclasses.replace(job, overwrite=True)
    return Outcome(name, "skipped")


def _software(path: Path) -> str:
    try:
        return read_header(path, sys.maxsize)[0].software
    except READ_ERRORS:
        return ""


def _is_whole(path: Path) -> bool:
    """A TIFF's header shows whether all its data is there. Other formats must be decoded."""
    try:
        if path.suffix.lower() not in (".tif", ".tiff", ".zarr"):
            read_header(path, sys.maxsize)[0].read(alpha=True)
    except READ_ERRORS:
        return False
    return True
