"""From stacks on disk to results on disk, one at a time or as a batch."""

from mfif.jobs._batch import Batch
from mfif.jobs._bursts import check_one_burst, find_bursts
from mfif.jobs._compile_ahead import compiling_ahead
from mfif.jobs._job import MAPS, Job
from mfif.jobs._resume import Outcome
from mfif.jobs._series import fuse_files, is_series, run_series

__all__ = [
    "MAPS",
    "Batch",
    "Job",
    "Outcome",
    "check_one_burst",
    "compiling_ahead",
    "find_bursts",
    "fuse_files",
    "is_series",
    "run_series",
]
